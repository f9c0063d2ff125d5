/* A file inside the library. The assembler embeds it, since a C array of megabytes takes a compiler long. */
#ifndef PEL_BASE_EMBED_H
#define PEL_BASE_EMBED_H

#include <stdint.h>

/* Defines NAME_start and NAME_end. CMake's embed() gives the source file its PEL_EMBEDDED_FILE. */
#define PEL_EMBED(name)                                                  \
    __asm__(".pushsection .rodata\n"                                     \
            ".balign 64\n"                                               \
            ".globl " #name "_start, " #name "_end\n"                    \
            ".hidden " #name "_start, " #name "_end\n" #name "_start:\n" \
            ".incbin \"" PEL_EMBEDDED_FILE "\"\n" #name "_end:\n"        \
            ".popsection\n");                                            \
    extern const char name##_start[], name##_end[]

#define PEL_EMBEDDED_SIZE(name) ((uintptr_t)name##_end - (uintptr_t)name##_start)

#endif
