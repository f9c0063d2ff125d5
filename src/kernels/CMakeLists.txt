# The kernels are compiled once for each instruction set, and dispatch.c picks among them at run time.
set(kernels backward.c direct.c map.c multiply.c pack.c softmax.c table.c winograd.c)

function(add_kernels isa)
    add_library(kernels_${isa} OBJECT ${kernels})
    target_include_directories(kernels_${isa} PRIVATE ..)
    target_compile_definitions(kernels_${isa} PRIVATE PEL_ISA=${isa} PEL_ISA_${isa})
    target_compile_options(kernels_${isa} PRIVATE -ffp-contract=fast -Wno-psabi ${ARGN})
    # Checks of the stack and of arithmetic keep sums out of registers, and every job runs a network. The portable
    # kernels, from the same source, have them all; the others keep those of the heap.
    if(PELLUCID_SANITIZE AND CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT isa STREQUAL portable)
        target_compile_options(kernels_${isa} PRIVATE -O2 -fno-sanitize=undefined --param=asan-stack=0)
    endif()
    target_sources(pellucid_core PRIVATE $<TARGET_OBJECTS:kernels_${isa}>)
endfunction()

target_sources(pellucid_core PRIVATE dispatch.c)
add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
    add_kernels(avx2 -mavx2 -mfma)
    add_kernels(avx2zen -mavx2 -mfma)
    add_kernels(avxvnni -mavx2 -mfma -mavxvnni)
    set(avx512 -mavx512f -mavx512bw -mfma -mprefer-vector-width=512)
    add_kernels(avx512 ${avx512})
    add_kernels(avx512vnni ${avx512} -mavx512vnni)
    add_kernels(avx512zen ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
    add_kernels(neon)
endif()
