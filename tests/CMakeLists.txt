# Each FOLDER/test_NAME.c is a cmocka program, and the CTest test FOLDER.NAME. The folder's other C files, and
# those in support/, are its helpers.
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

file(GLOB helpers CONFIGURE_DEPENDS */*.c)
list(FILTER helpers EXCLUDE REGEX "/(test|fuzz)_[^/]*$")
add_library(test_support STATIC ${helpers})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC pellucid_core PkgConfig::CMOCKA)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source ${programs})
    string(REGEX REPLACE "(.*)/test_(.*)\\.c" "\\1.\\2" name ${source})
    add_executable(test_${name} ${source})
    target_link_libraries(test_${name} test_support)
    add_test(NAME ${name} COMMAND test_${name})
endforeach()
target_link_options(test_restore.faults PRIVATE -Wl,--wrap=posix_memalign,--wrap=calloc,--wrap=realloc)
target_link_options(test_restore.memory PRIVATE -Wl,--wrap=posix_memalign,--wrap=free)

# Each fuzz/fuzz_NAME.c is a libFuzzer program, in the build that fuzz/run makes. Others only compile them, so that they
# keep up with the code.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/fuzz_*.c)
if(PELLUCID_SANITIZE MATCHES fuzzer)
    foreach(source ${fuzzers})
        get_filename_component(name ${source} NAME_WE)
        add_executable(${name} ${source})
        target_link_libraries(${name} test_support pellucid_cli -fsanitize=fuzzer)
    endforeach()
elseif(PELLUCID_CLI AND NOT PELLUCID_SANITIZE)
    add_library(fuzzers OBJECT ${fuzzers})
    target_link_libraries(fuzzers test_support pellucid_cli)
endif()

include(cuda/emulation.cmake)
