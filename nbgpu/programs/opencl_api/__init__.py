"""The OpenCL host interface, as a program on a cpu device sees it.

A command is done as soon as it is enqueued, unless a user event holds it back. The link to the program, the reports
and the explanation of a crash are those of `cuda_api`, whose calls the same program may make too.
"""
