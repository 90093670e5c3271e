/*
 * Functions to hook, in assembly so that their bytes are exact. Each is `long f(long a, long b)`
 * and returns a - b. Each refers to nothing outside itself, so a copy runs anywhere.
 */
#ifndef GPUIPC_TEST_HOOK_SAMPLES_H
#define GPUIPC_TEST_HOOK_SAMPLES_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *name;
    const uint8_t *start;
    const uint8_t *end;
    /* The sizes of the first instructions, up to a 0. */
    uint8_t sizes[10];
    /* Part of the reason that a refusal must give, or NULL when the hook must be set. */
    const char *refusal;
    /* Where the copy starts within a 64-byte line. */
    size_t offset;
} sample_t;

#define LABEL(name) ".globl " #name "\n.hidden " #name "\n" #name ":\n"
#define SAMPLE_CODE(name, text)                                                                    \
    extern const uint8_t name##_start[], name##_end[];                                             \
    __asm__(".pushsection .rodata\n.balign 16\n" LABEL(name##_start) text                          \
            "\n" LABEL(name##_end) ".popsection")
#define SAMPLE(name) #name, name##_start, name##_end

#if defined(__x86_64__)

#    define SUBTRACT "mov %rdi,%rax; sub %rsi,%rax; ret;"
#    define FRAME "push %rbp; mov %rsp,%rbp; push %r12; sub $8,%rsp;"
#    define UNFRAME "mov -8(%rbp),%r12; leave;"
#    define COMPARE "cmpl $0x321cba00,8f(%rip);"
#    define FAR_JE ".byte 0x0f,0x84; .long 7f-.-4;"
/* Where the compare leads when it reads this word, and when it reads any other. */
#    define IF_EQUAL(undo) "ud2; 7:" undo SUBTRACT "8: .long 0x321cba00"
#    define IF_DIFFERENT(undo) undo SUBTRACT "7: ud2; 8: .long 0"

SAMPLE_CODE(driver, FRAME COMPARE FAR_JE IF_DIFFERENT(UNFRAME));
SAMPLE_CODE(driver_shut_down, FRAME COMPARE FAR_JE IF_EQUAL(UNFRAME));
SAMPLE_CODE(landing_pad, "endbr64;" FRAME COMPARE FAR_JE IF_EQUAL(UNFRAME));
SAMPLE_CODE(compare_first, COMPARE "je 7f;" IF_EQUAL(""));
SAMPLE_CODE(frameless, "sub $8,%rsp;" COMPARE "je 7f;" IF_EQUAL("add $8,%rsp;"));
SAMPLE_CODE(large_frame, "push %rbx; sub $0x100,%rsp; add $0x100,%rsp; pop %rbx;" SUBTRACT);
SAMPLE_CODE(hip, "push %rbx; mov %rdi,%rbx; addr32 call 1f; mov %rbx,%rdi; pop %rbx;" SUBTRACT
                 "1: xor %edi,%edi; ret");
SAMPLE_CODE(hip_two_arguments,
            "push %r14; push %rbx; push %rax; mov %rsi,%rbx; mov %rdi,%r14; call 1f;"
            "mov %r14,%rdi; mov %rbx,%rsi; pop %rax; pop %rbx; pop %r14;" SUBTRACT
            "1: xor %edi,%edi; xor %esi,%esi; ret");
SAMPLE_CODE(hip_on_stack, "endbr64; sub $0x18,%rsp; mov %rdi,8(%rsp); call 1f;"
                          "mov 8(%rsp),%rdi; add $0x18,%rsp;" SUBTRACT "1: xor %edi,%edi; ret");
SAMPLE_CODE(hip_two_on_stack, "endbr64; sub $0x18,%rsp; mov %rdi,8(%rsp); mov %rsi,(%rsp); call 1f;"
                              "mov 8(%rsp),%rdi; mov (%rsp),%rsi; add $0x18,%rsp;" SUBTRACT
                              "1: xor %edi,%edi; xor %esi,%esi; ret");
SAMPLE_CODE(canary,
            "push %rbx; sub $0x100,%rsp; mov %fs:0x28,%rbx; add $0x100,%rsp; pop %rbx;" SUBTRACT);
SAMPLE_CODE(unsaved_canary, "push %rbp; mov %fs:0x28,%rbx; ud2");
SAMPLE_CODE(unsaved_argument, "push %rsi; mov %rdi,%r14; call 1f; 1: ud2");
SAMPLE_CODE(near_jump, ".byte 0xe9; .long 1f-.-4; ud2; 1:" SUBTRACT);
SAMPLE_CODE(through_pointer, "jmp *1f(%rip); ud2; 1: .quad 0");
SAMPLE_CODE(far_jump, "movabs $0,%rax; jmp *%rax");
SAMPLE_CODE(unknown, SUBTRACT);
SAMPLE_CODE(unsaved_frame, "mov %rsp,%rbp;" COMPARE "je 7f;" IF_EQUAL(""));
SAMPLE_CODE(early_exit, "push %rbx; je 7f;" COMPARE IF_EQUAL("pop %rbx;"));
SAMPLE_CODE(being_patched, "1: jmp 1b;" COMPARE IF_EQUAL(""));
SAMPLE_CODE(breakpoint, "int3; mov %rsp,%rbp;" COMPARE IF_EQUAL(""));
SAMPLE_CODE(later_breakpoint, "push %rbp; mov %rsp,%rbp; int3;" COMPARE IF_EQUAL(""));

static const sample_t samples[] = {
    {SAMPLE(driver), {1, 3, 2, 4, 10, 6}, NULL, 0},
    {SAMPLE(driver), {1, 3, 2, 4, 10, 6}, NULL, 48},
    {SAMPLE(driver), {1, 3, 2, 4, 10, 6}, NULL, 7},
    {SAMPLE(driver), {1, 3, 2, 4, 10, 6}, NULL, 41},
    {SAMPLE(driver_shut_down), {1, 3, 2, 4, 10, 6}, NULL, 0},
    {SAMPLE(landing_pad), {4, 1, 3, 2, 4, 10, 6}, NULL, 0},
    {SAMPLE(compare_first), {10, 2}, NULL, 0},
    {SAMPLE(frameless), {4, 10, 2}, NULL, 0},
    {SAMPLE(large_frame), {1, 7}, NULL, 0},
    {SAMPLE(hip), {1, 3, 6}, NULL, 0},
    {SAMPLE(hip_two_arguments), {2, 1, 1, 3, 3, 5}, NULL, 0},
    {SAMPLE(hip_on_stack), {4, 4, 5, 5}, NULL, 0},
    {SAMPLE(hip_two_on_stack), {4, 4, 5, 4, 5}, NULL, 0},
    {SAMPLE(canary), {1, 7, 9}, NULL, 14},
    {SAMPLE(unsaved_canary), {0}, "not recognised", 0},
    {SAMPLE(unsaved_argument), {0}, "not recognised", 0},
    {SAMPLE(near_jump), {5}, NULL, 0},
    {SAMPLE(compare_first), {0}, "one store", 61},
    {SAMPLE(unknown), {0}, "not recognised", 0},
    {SAMPLE(unsaved_frame), {0}, "not recognised", 0},
    {SAMPLE(early_exit), {0}, "not recognised", 0},
    {SAMPLE(being_patched), {0}, "not recognised", 0},
    {SAMPLE(breakpoint), {0}, "breakpoint", 0},
    {SAMPLE(later_breakpoint), {0}, "breakpoint", 0},
};

/* Jumps to the address that is written at the given offset: a PLT entry, and UCX's far patch. */
static const sample_t pointer_samples[] = {
    {SAMPLE(through_pointer), {6}, NULL, 0},
    {SAMPLE(far_jump), {10, 2}, NULL, 0},
};
static const size_t pointer_offsets[] = {8, 2};

#elif defined(__aarch64__)

#    define SUBTRACT "sub x0,x0,x1; ret;"
#    define FRAME "stp x29,x30,[sp,#-32]!; mov x29,sp; ldp x29,x30,[sp],#32;"
/* By number, for assemblers that predate the names. */
#    define BTI_C "hint #34;"
#    define PACIASP "hint #25;"
#    define AUTIASP "hint #29;"
#    define PACIBSP "hint #27;"
#    define AUTIBSP "hint #31;"

SAMPLE_CODE(driver, FRAME SUBTRACT);
SAMPLE_CODE(landing_pad, BTI_C FRAME SUBTRACT);
SAMPLE_CODE(signed_a, PACIASP FRAME AUTIASP SUBTRACT);
SAMPLE_CODE(signed_b, BTI_C PACIBSP FRAME AUTIBSP SUBTRACT);
SAMPLE_CODE(reserve, "sub sp,sp,#48; add sp,sp,#48;" SUBTRACT);
SAMPLE_CODE(save_one, "str x19,[sp,#-16]!; ldr x19,[sp],#16;" SUBTRACT);
SAMPLE_CODE(move, "mov x2,x1; sub x0,x0,x2; ret");
SAMPLE_CODE(constant, "mov x2,#5; add x0,x0,x2; sub x0,x0,#5;" SUBTRACT);
/* adrp x2, three units back; any error in its address goes into the result. */
SAMPLE_CODE(page_address, "1: .inst 0xb0ffffe2; adr x3,1b; and x3,x3,#-4096; sub x3,x3,#12288;"
                          "sub x2,x2,x3; add x0,x0,x2;" SUBTRACT);
SAMPLE_CODE(near_jump, "b 1f; udf #0; 1:" SUBTRACT);
SAMPLE_CODE(far_jump, "ldr x15,1f; br x15; 1: .quad 0");
SAMPLE_CODE(unknown, "cbz x0,1f; 1:" SUBTRACT);
SAMPLE_CODE(being_patched, "1: b 1b;" SUBTRACT);
SAMPLE_CODE(breakpoint, "brk #0;" SUBTRACT);
SAMPLE_CODE(later_breakpoint, BTI_C "brk #0;" SUBTRACT);

static const sample_t samples[] = {
    {SAMPLE(driver), {4}, NULL, 0},
    {SAMPLE(landing_pad), {4, 4}, NULL, 60},
    {SAMPLE(signed_a), {4, 4}, NULL, 0},
    {SAMPLE(signed_b), {4, 4, 4}, NULL, 0},
    {SAMPLE(reserve), {4}, NULL, 0},
    {SAMPLE(save_one), {4}, NULL, 0},
    {SAMPLE(move), {4}, NULL, 0},
    {SAMPLE(constant), {4}, NULL, 0},
    {SAMPLE(page_address), {4}, NULL, 0},
    {SAMPLE(near_jump), {4}, NULL, 0},
    {SAMPLE(unknown), {0}, "not recognised", 0},
    {SAMPLE(being_patched), {0}, "cannot be moved", 0},
    {SAMPLE(breakpoint), {0}, "breakpoint", 0},
    {SAMPLE(later_breakpoint), {0}, "breakpoint", 0},
};

/* Jumps to the address that is written at the given offset, as UCX's patch does. */
static const sample_t pointer_samples[] = {{SAMPLE(far_jump), {4}, NULL, 0}};
static const size_t pointer_offsets[] = {8};

#endif
#endif
