# The CUDA module with its driver emulated on the CPU, on which these tests run everywhere. Started by hand, as
# bench/gpu.py starts them, they use the real GPU.
add_library(cuda_emulation MODULE cuda/emulation/driver.c cuda/emulation/memory.c cuda/emulation/products.c)
target_link_libraries(cuda_emulation PRIVATE cuda_portable)
target_link_options(cuda_emulation PRIVATE LINKER:--exclude-libs,ALL)

foreach(name vectors layers priors)
    add_dependencies(test_cuda.${name} cuda_emulation)
    set_tests_properties(cuda.${name} PROPERTIES ENVIRONMENT PELLUCID_CUDA_MODULE=$<TARGET_FILE:cuda_emulation>)
endforeach()
