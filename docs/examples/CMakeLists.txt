cmake_minimum_required(VERSION 3.18)
project(example CXX)
set(CMAKE_CXX_STANDARD 11)

find_package(Python REQUIRED COMPONENTS Development.Embed Interpreter)
find_package(Threads REQUIRED)
find_package(lbpcore 0.4 REQUIRED)
link_libraries(lbpcore::lbpcore Python::Python Threads::Threads ${CMAKE_DL_LIBS})

add_executable(embed_example embed_example.cpp)
# If Python is a static library, extension modules find it in the program.
set_target_properties(embed_example PROPERTIES ENABLE_EXPORTS ON)

# This needs a shared Python:  cmake --build build --target embed_plugin
add_library(embed_plugin MODULE EXCLUDE_FROM_ALL embed_example.cpp)
target_compile_definitions(embed_plugin PRIVATE AS_PLUGIN)
set_target_properties(embed_plugin PROPERTIES WINDOWS_EXPORT_ALL_SYMBOLS ON)
