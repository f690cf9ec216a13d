cmake_minimum_required(VERSION 3.20)
project(nearstat_example LANGUAGES CXX)

find_package(nearstat REQUIRED)
add_executable(tour tour.cpp)
target_link_libraries(tour PRIVATE nearstat::nearstat)
