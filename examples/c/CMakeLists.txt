# Builds the example against an installed Pellucid.
cmake_minimum_required(VERSION 3.20)
project(deblur C)
find_package(pellucid 0.2 REQUIRED)

add_executable(deblur deblur.c)
target_link_libraries(deblur pellucid::pellucid)

add_executable(deblur_static deblur.c)
target_link_libraries(deblur_static pellucid::static)
