"""Reading C and C++ without a compiler: the lexer, outlines, templates and mangled names."""
