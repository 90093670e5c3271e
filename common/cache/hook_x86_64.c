/*
 * Hooks on x86-64. The patch is a `jmp rel32` over one instruction of at least five bytes.
 *
 * Of the instructions that would do, the LAST is taken. UCX moves up to the first 12 bytes of a
 * function when it patches, and gives up on meeting a jump; this keeps ours out of its way. In the
 * CUDA driver's entries
 *
 *     push %rbp; mov %rsp,%rbp; push %r12; sub $8,%rsp; cmpl $imm32,disp32(%rip); je rel32
 *
 * it is the `je`. HIP's entries put their arguments aside and call for a table:
 *
 *     push %rbx; mov %rdi,%rbx; call rel32
 *     sub $0x18,%rsp; mov %rdi,8(%rsp); call rel32
 */
#include "hook_arch.h"

#ifdef __x86_64__

#    include <string.h>

enum {
    MAX_INSTRUCTIONS = 12,
    LONGEST_INSTRUCTION = 12,
    JUMP_SIZE = 5,
    /* Processors fetch code in aligned blocks of at least this size, each of them at once. */
    FETCH_BLOCK = 16,
    OPCODE_JUMP = 0xe9,
    OPCODE_BREAKPOINT = 0xcc
};

typedef enum {
    LANDING_PAD,
    PUSH,
    SET_FRAME,
    RESERVE_STACK,
    KEEP_ARGUMENT,
    STORE_ARGUMENT,
    LOAD_CANARY,
    COMPARE,
    /* Control may leave at the kinds below, so nothing after them is sure to run. */
    BRANCH,
    CALL,
    JUMP,
    JUMP_INDIRECT,
    JUMP_BY_REGISTER
} kind_t;

typedef struct {
    kind_t kind;
    uint8_t size;
    uint8_t relative_at; /* where a displacement from the instruction's end lies, or 0 */
    uint8_t pattern[LONGEST_INSTRUCTION];
    uint8_t mask[LONGEST_INSTRUCTION];
} form_t;

static const form_t forms[] = {
    {LANDING_PAD, 4, 0, {0xf3, 0x0f, 0x1e, 0xfa}, {0xff, 0xff, 0xff, 0xff}},
    {PUSH, 1, 0, {0x50}, {0xf8}},
    {PUSH, 2, 0, {0x41, 0x50}, {0xff, 0xf8}},
    {SET_FRAME, 3, 0, {0x48, 0x89, 0xe5}, {0xff, 0xff, 0xff}},
    {RESERVE_STACK, 4, 0, {0x48, 0x83, 0xec}, {0xff, 0xff, 0xff}},
    {RESERVE_STACK, 7, 0, {0x48, 0x81, 0xec}, {0xff, 0xff, 0xff}},
    /* mov %rsi or %rdi to another register. */
    {KEEP_ARGUMENT, 3, 0, {0x48, 0x89, 0xf0}, {0xfe, 0xff, 0xf0}},
    /* The same to the stack, with and without a displacement. */
    {STORE_ARGUMENT, 5, 0, {0x48, 0x89, 0x74, 0x24}, {0xff, 0xff, 0xf7, 0xff}},
    {STORE_ARGUMENT, 4, 0, {0x48, 0x89, 0x34, 0x24}, {0xff, 0xff, 0xf7, 0xff}},
    /* mov %fs:disp32,%rbx */
    {LOAD_CANARY, 9, 0, {0x64, 0x48, 0x8b, 0x1c, 0x25}, {0xff, 0xff, 0xff, 0xff, 0xff}},
    {COMPARE, 10, 2, {0x81, 0x3d}, {0xff, 0xff}},
    {BRANCH, 6, 2, {0x0f, 0x80}, {0xff, 0xf0}},
    {CALL, 5, 1, {0xe8}, {0xff}},
    /* With the prefix that a linker leaves when it makes a call direct. */
    {CALL, 6, 2, {0x67, 0xe8}, {0xff, 0xff}},
    {JUMP, 5, 1, {OPCODE_JUMP}, {0xff}},
    {JUMP_INDIRECT, 6, 2, {0xff, 0x25}, {0xff, 0xff}},
    /* movabs $target,%rax; jmp *%rax. The patch covers only bytes of the first. */
    {JUMP_BY_REGISTER, 12, 0, {0x48, 0xb8, [10] = 0xff, 0xe0}, {0xff, 0xff, [10] = 0xff, 0xff}},
};

typedef struct {
    const form_t *form;
    uintptr_t address;
    uint8_t bytes[LONGEST_INSTRUCTION];
} instruction_t;

typedef struct {
    uint8_t *next;
    bool out_of_reach;
} writer_t;

static bool matches(const form_t *form, const uint8_t *bytes, size_t available)
{
    if (form->size > available) {
        return false;
    }
    for (size_t i = 0; i < form->size; i++) {
        if ((bytes[i] & form->mask[i]) != form->pattern[i]) {
            return false;
        }
    }
    return true;
}

static bool decode(uintptr_t address, size_t readable, instruction_t *instruction)
{
    size_t available = readable < LONGEST_INSTRUCTION ? readable : LONGEST_INSTRUCTION;

    *instruction = (instruction_t){.address = address};
    memcpy(instruction->bytes, (const void *) address, available);
    for (size_t i = 0; i < sizeof forms / sizeof *forms; i++) {
        if (matches(&forms[i], instruction->bytes, available)) {
            instruction->form = &forms[i];
            return true;
        }
    }
    return false;
}

/* The register that a PUSH saves, or that a move overwrites, as a bit. */
static unsigned register_of(const instruction_t *instruction)
{
    if (instruction->form->kind == LOAD_CANARY) {
        return 1U << (instruction->bytes[3] >> 3);
    }
    size_t size = instruction->form->size;
    unsigned high = size > 1 && (instruction->bytes[0] & 1) != 0 ? 8 : 0;

    return 1U << (high + (instruction->bytes[size - 1] & 7U));
}

/* Lists the instructions from the entry to the one that the patch replaces. */
static const char *read_prologue(const gpuipc_hook_request_t *request, instruction_t *prologue,
                                 size_t *count)
{
    const char *refusal = GPUIPC_HOOK_UNRECOGNISED;
    unsigned saved = 0;
    size_t offset = 0;

    *count = 0;
    for (size_t i = 0; i < MAX_INSTRUCTIONS; i++) {
        instruction_t *instruction = &prologue[i];

        if (!decode(request->entry + offset, request->readable - offset, instruction)) {
            if (instruction->bytes[0] == OPCODE_BREAKPOINT) {
                return GPUIPC_HOOK_BREAKPOINT;
            }
            break;
        }
        const form_t *form = instruction->form;
        if ((form->kind == SET_FRAME || form->kind == KEEP_ARGUMENT || form->kind == LOAD_CANARY) &&
            (saved & register_of(instruction)) == 0) {
            break;
        }
        saved |= form->kind == PUSH ? register_of(instruction) : 0;
        if (form->size >= JUMP_SIZE) {
            if (instruction->address % FETCH_BLOCK + JUMP_SIZE <= FETCH_BLOCK) {
                *count = i + 1;
            } else {
                refusal = "no instruction of the function can be replaced in one store";
            }
        }
        if (form->kind >= BRANCH) {
            break;
        }
        offset += form->size;
    }
    return *count > 0 ? NULL : refusal;
}

static uint8_t *emit(writer_t *writer, const void *bytes, size_t size)
{
    uint8_t *start = writer->next;

    memcpy(start, bytes, size);
    writer->next += size;
    return start;
}

/* Points the displacement of the instruction just emitted at the target. */
static void aim(writer_t *writer, uint8_t *field, uintptr_t target)
{
    intptr_t wide = (intptr_t) (target - (uintptr_t) writer->next);
    int32_t displacement = (int32_t) wide;

    writer->out_of_reach = writer->out_of_reach || displacement != wide;
    memcpy(field, &displacement, sizeof displacement);
}

static void emit_far_jump(writer_t *writer, uintptr_t target)
{
    static const uint8_t through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};

    emit(writer, through_next_word, sizeof through_next_word);
    emit(writer, &target, sizeof target);
}

static void emit_undo(writer_t *writer, const instruction_t *instruction)
{
    const uint8_t push_to_pop = 0x08;
    const uint8_t add_to_stack_pointer = 0xc4;
    size_t size = instruction->form->size;

    /* Popping a saved register undoes the move into it, and flags are dead at a call. */
    if (instruction->form->kind == PUSH) {
        emit(writer, instruction->bytes, size)[size - 1] |= push_to_pop;
    } else if (instruction->form->kind == RESERVE_STACK) {
        emit(writer, instruction->bytes, size)[2] = add_to_stack_pointer;
    }
}

static void emit_moved(writer_t *writer, const instruction_t *instruction)
{
    const form_t *form = instruction->form;
    int32_t displacement;

    if (form->relative_at == 0) {
        emit(writer, instruction->bytes, form->size);
        return;
    }
    memcpy(&displacement, instruction->bytes + form->relative_at, sizeof displacement);
    uintptr_t target = instruction->address + form->size + (uintptr_t) (intptr_t) displacement;
    if (form->kind == JUMP) {
        /* Another library's hook may be at the very limit of the function's reach. */
        emit_far_jump(writer, target);
    } else {
        aim(writer, emit(writer, instruction->bytes, form->size) + form->relative_at, target);
    }
}

static void describe_store(const instruction_t *site, uintptr_t stub, gpuipc_hook_patch_t *patch)
{
    uintptr_t last_word = site->address - site->address % FETCH_BLOCK + FETCH_BLOCK - 8;
    int32_t displacement = (int32_t) (stub - (site->address + JUMP_SIZE));
    uint8_t word[8];

    patch->word = site->address < last_word ? site->address : last_word;
    uint8_t *jump = word + (site->address - patch->word);

    /* The bytes as they were decoded, so that the store fails if they have changed since. */
    memcpy(word, (const void *) patch->word, sizeof word);
    memcpy(jump, site->bytes, JUMP_SIZE);
    memcpy(&patch->before, word, sizeof word);

    jump[0] = OPCODE_JUMP;
    memcpy(jump + 1, &displacement, sizeof displacement);
    memcpy(&patch->after, word, sizeof word);
}

const char *gpuipc_hook_prepare(const gpuipc_hook_request_t *request, gpuipc_hook_patch_t *patch)
{
    static const uint8_t near_jump[JUMP_SIZE] = {OPCODE_JUMP};
    writer_t writer = {.next = request->stub};
    instruction_t prologue[MAX_INSTRUCTIONS];
    size_t count;

    const char *refusal = read_prologue(request, prologue, &count);
    if (refusal != NULL) {
        return refusal;
    }
    const instruction_t *site = &prologue[count - 1];

    for (size_t i = count - 1; i > 0; i--) {
        emit_undo(&writer, &prologue[i - 1]);
    }
    emit_far_jump(&writer, request->replacement);

    patch->original = (uintptr_t) writer.next;
    for (size_t i = 0; i < count; i++) {
        emit_moved(&writer, &prologue[i]);
    }
    aim(&writer, emit(&writer, near_jump, JUMP_SIZE) + 1, site->address + site->form->size);

    describe_store(site, (uintptr_t) request->stub, patch);
    return writer.out_of_reach ? GPUIPC_HOOK_OUT_OF_REACH : NULL;
}

bool gpuipc_hook_store(const gpuipc_hook_patch_t *patch)
{
    uint64_t seen = patch->before;

    /* In assembly because C has no atomic access to a word that is not aligned. */
    __asm__ volatile("lock cmpxchgq %2, (%1)"
                     : "+a"(seen)
                     : "r"(patch->word), "r"(patch->after)
                     : "memory", "cc");
    return seen == patch->before;
}

#endif
