CUDA_HOME ?= /usr/local/cuda
CPPFLAGS = -MMD -MP -I$(CUDA_HOME)/include

program: main.o show.o checksum.o trip.o linked.o libscale.a
	$(CXX) $(filter %.o,$^) -L. -lscale -L$(CUDA_HOME)/lib64 -lcudart -o $@

libscale.a: unused.o scale.o times.o
	$(AR) rcs $@ $^

linked.o: scale.o times.o
	$(CUDA_HOME)/bin/nvcc -dlink $^ -o $@

%.o: %.cu
	nvcc -dc -MD -MF $*.d -MT $@ $< -o $@

-include *.d
