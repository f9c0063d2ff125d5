cmake_minimum_required(VERSION 3.20)
project(pellucid VERSION 0.2.0 LANGUAGES C
        DESCRIPTION "Restore blurred, small, noisy or damaged images with a diffusion prior")

option(PELLUCID_CLI "Build the pellucid program, which needs libvips and libcurl" ON)
option(PELLUCID_TESTS "Build the tests and benchmarks" ON)
option(PELLUCID_PYTHON "Build the Python extension; pip turns this on" OFF)
option(PELLUCID_WERROR "Treat warnings as errors" OFF)
set(PELLUCID_SANITIZE "" CACHE STRING "A value for -fsanitize, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_FLAGS_RELEASE "-O3") # Assertions stay: they guard shapes, outside the inner loops.
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wshadow;-Wvla;-fno-math-errno;-fno-trapping-math>")
if(PELLUCID_WERROR)
    add_compile_options($<$<COMPILE_LANGUAGE:C>:-Werror>)
endif()
if(PELLUCID_SANITIZE)
    add_compile_options("$<$<COMPILE_LANGUAGE:C>:-O1;-g;-fsanitize=${PELLUCID_SANITIZE};-fno-sanitize-recover=all>")
    add_link_options(-fsanitize=${PELLUCID_SANITIZE})
endif()

find_program(CMAKE_C_COMPILER_LAUNCHER ccache)
if(NOT CMAKE_C_COMPILER_LAUNCHER)
    set(CMAKE_C_COMPILER_LAUNCHER "")
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig)
if(PkgConfig_FOUND)
    pkg_check_modules(LIBRARIES IMPORTED_TARGET fftw3f jansson libzip)
endif()
find_path(RANDOM123_INCLUDE Random123/philox.h)
if(NOT LIBRARIES_FOUND OR NOT RANDOM123_INCLUDE) # pip comes here without the Makefile's help.
    message(FATAL_ERROR "Pellucid needs pkg-config, FFTW, Jansson, libzip and Random123. On Debian and Ubuntu:\n"
                        "  sudo apt install pkg-config libfftw3-dev libjansson-dev libzip-dev librandom123-dev")
endif()

# The whole library, internals visible. The tests link to this.
add_library(pellucid_core STATIC)
target_include_directories(pellucid_core PUBLIC include src)
target_include_directories(pellucid_core SYSTEM PUBLIC ${RANDOM123_INCLUDE})
target_compile_definitions(pellucid_core PRIVATE PEL_VERSION="${PROJECT_VERSION}")
target_link_directories(pellucid_core PUBLIC ${LIBRARIES_LIBRARY_DIRS}) # pkg-config does not know fftw3f_threads.
target_link_libraries(pellucid_core PUBLIC fftw3f_threads PkgConfig::LIBRARIES Threads::Threads m ${CMAKE_DL_LIBS})

foreach(layer base kernels net models operators priors metrics likelihood samplers job estimate uncertainty
              restore experiment)
    if(EXISTS ${PROJECT_SOURCE_DIR}/src/${layer}/CMakeLists.txt)
        add_subdirectory(src/${layer})
    else()
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/${layer}/*.c)
        target_sources(pellucid_core PRIVATE ${sources})
    endif()
endforeach()

if(PELLUCID_CLI OR PELLUCID_PYTHON)
    add_subdirectory(frontend)
endif()

if(PELLUCID_CLI)
    add_subdirectory(cli)
endif()

if(PELLUCID_PYTHON)
    add_subdirectory(python)
endif()

include(cmake/PublicLibraries.cmake)
add_subdirectory(src/cuda)
include(cmake/Package.cmake)

if(PELLUCID_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
