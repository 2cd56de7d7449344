# Whichever version a project asks for, it gets the one that there is.
set(PACKAGE_VERSION 7.0.0)
set(PACKAGE_VERSION_COMPATIBLE TRUE)
