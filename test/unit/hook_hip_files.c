/*
 * The hook's decoder accepts the functions that free memory in each libamdhip64.so that
 * GPUIPC_TEST_HIP_FILES lists. The files are only read, so none of their libraries is needed.
 */
#include "cache/hook_arch.h"
#include "check.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    STUB_SIZE = 4096
};

static const uint8_t *find_function(const uint8_t *file, const char *name)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *) file;
    const Elf64_Shdr *sections = (const Elf64_Shdr *) (file + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        const Elf64_Sym *symbols = (const Elf64_Sym *) (file + table->sh_offset);
        for (size_t i = 0; table->sh_type == SHT_DYNSYM && i < table->sh_size / sizeof(*symbols);
             i++) {
            const char *names = (const char *) file + sections[table->sh_link].sh_offset;
            if (strcmp(names + symbols[i].st_name, name) == 0) {
                const Elf64_Shdr *code = &sections[symbols[i].st_shndx];
                return file + code->sh_offset + (symbols[i].st_value - code->sh_addr);
            }
        }
    }
    FAIL("there is no %s", name);
}

static bool decodes(const char *path)
{
    static const char *const names[] = {"hipFree", "hipFreeAsync", "hipDeviceReset"};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    CHECK(descriptor >= 0);
    size_t size = (size_t) lseek(descriptor, 0, SEEK_END);
    uint8_t *file = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, descriptor, 0);
    CHECK(file != MAP_FAILED && close(descriptor) == 0);
    bool all = true;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const uint8_t *entry = find_function(file, names[i]);
        /* The stub must lie near, so it takes the place of data that is not looked at. */
        const gpuipc_hook_request_t request = {.entry = (uintptr_t) entry,
                                               .readable = (size_t) (file + size - entry),
                                               .stub = file + size - 4 * STUB_SIZE};
        gpuipc_hook_patch_t patch;
        const char *refusal = gpuipc_hook_prepare(&request, &patch);
        printf("%s: %s: %s\n", path, names[i], refusal != NULL ? refusal : "can be hooked");
        all &= refusal == NULL;
    }
    CHECK(munmap(file, size) == 0);
    return all;
}

int main(void)
{
    char *paths = getenv("GPUIPC_TEST_HIP_FILES");
    if (paths == NULL || *paths == '\0') {
        puts("GPUIPC_TEST_HIP_FILES names no libamdhip64.so");
        return 77;
    }
    bool all = true;
    while (paths != NULL) {
        all &= decodes(strsep(&paths, ":"));
    }
    return all ? EXIT_SUCCESS : EXIT_FAILURE;
}
