// The copies of cl.hpp that projects bring include this, for three names in calls that few of them make.
#pragma once
typedef unsigned int GLenum, GLuint;
typedef int GLint;
