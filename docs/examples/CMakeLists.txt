cmake_minimum_required(VERSION 3.18)
project(example CXX)

find_package(Python REQUIRED COMPONENTS Development.Embed Interpreter)
find_package(Threads REQUIRED)
find_package(lbpcore 0.3 REQUIRED)

add_executable(embed_example embed_example.cpp)
target_link_libraries(embed_example lbpcore::lbpcore Python::Python Threads::Threads)
# If Python is a static library, extension modules find it in the program.
set_target_properties(embed_example PROPERTIES CXX_STANDARD 11 ENABLE_EXPORTS ON)
