# libpellucid-cuda.so, which the library loads if it finds a GPU. The target `cuda` exists wherever nvcc and
# cuDNN do, but is built by default only on a machine with NVIDIA's driver.

# All that does not call CUDA. The tests link it to an emulation.
add_library(cuda_portable OBJECT EXCLUDE_FROM_ALL attention.c backend.c chain.c conv.c module.c net.c steps.c store.c)
target_compile_definitions(cuda_portable PRIVATE PEL_VERSION="${PROJECT_VERSION}")
target_link_libraries(cuda_portable PUBLIC pellucid_core)

find_program(NVCC nvcc PATHS /usr/local/cuda/bin)
if(NOT NVCC)
    return()
endif()
find_package(CUDAToolkit 12.8 QUIET)
find_path(CUDNN_INCLUDE cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} $ENV{CUDNN_ROOT}/include)
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 HINTS ${CUDAToolkit_LIBRARY_DIR} $ENV{CUDNN_ROOT}/lib)
if(CUDNN_INCLUDE) # 9.0 lacks this note, by which engines are chosen.
    file(STRINGS ${CUDNN_INCLUDE}/cudnn_graph.h cudnn_is_recent REGEX CUDNN_NUMERICAL_NOTE_STRICT_NAN_PROP)
endif()
if(NOT CUDAToolkit_FOUND OR NOT cudnn_is_recent OR NOT CUDNN_LIBRARY)
    message(STATUS "No CUDA module: it needs CUDA 12.8 or later, and cuDNN 9.1 or later (set CUDNN_ROOT)")
    return()
endif()

set(has_driver OFF)
if(EXISTS /proc/driver/nvidia OR EXISTS /dev/dxg)
    set(has_driver ON)
endif()
option(PELLUCID_CUDA "Build and install the CUDA module" ${has_driver})

# nvcc is called directly, because enabling CMake's CUDA language would add seconds to every first build.
find_path(RANDOM123_INCLUDE Random123/philox.h REQUIRED)
function(add_kernels name)
    list(TRANSFORM ARGN PREPEND -gencode= OUTPUT_VARIABLE targets)
    add_custom_command(OUTPUT ${name}.o DEPENDS ${name}.cu DEPFILE ${name}.d COMMENT "Building CUDA object ${name}.o"
        COMMAND ${NVCC} -O3 ${targets} -Xcompiler=-fPIC,-fvisibility=hidden
                -Xcompiler=-idirafter,${RANDOM123_INCLUDE} $<$<BOOL:${PELLUCID_WERROR}>:--Werror=all-warnings>
                -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/src -MD -MF ${name}.d
                -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu -o ${CMAKE_CURRENT_BINARY_DIR}/${name}.o
        COMMAND_EXPAND_LISTS)
    target_sources(cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
endfunction()

add_library(cuda MODULE cublas.c cudnn.c cufft.c runtime.c)
set_target_properties(cuda PROPERTIES OUTPUT_NAME pellucid-cuda LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                      INSTALL_RPATH_USE_LINK_PATH ON)
target_include_directories(cuda SYSTEM PRIVATE ${CUDNN_INCLUDE})
target_link_libraries(cuda PRIVATE cuda_portable CUDA::cudart_static CUDA::cublas CUDA::cufft ${CUDNN_LIBRARY} stdc++)
target_link_options(cuda PRIVATE LINKER:--no-undefined,--as-needed,--exclude-libs,ALL)

# Machine code for Turing to Hopper, and for later GPUs PTX, which their driver compiles once.
set(since_ampere arch=compute_80,code=sm_80 arch=compute_90,code=sm_90 arch=compute_90,code=compute_90)
add_kernels(kernels arch=compute_75,code=sm_75 ${since_ampere})
add_kernels(attend ${since_ampere})
add_kernels(fused arch=compute_90a,code=sm_90a)

if(PELLUCID_CUDA)
    if(SKBUILD)
        install(TARGETS cuda DESTINATION pellucid COMPONENT python)
    else()
        install(TARGETS cuda DESTINATION lib)
    endif()
    foreach(user pellucid_program pellucid_python)
        if(TARGET ${user})
            add_dependencies(${user} cuda)
        endif()
    endforeach()
else()
    set_target_properties(cuda PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
