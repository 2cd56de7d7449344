// PyTorch's exceptions, and the macros that throw them.
#pragma once
#pragma clang system_header

namespace c10 {
template <class... A> std::string str(const A &...parts) {
    std::ostringstream text;
    (void)(text << ... << parts);
    return text.str();
}

class Error : public std::exception {
  public:
    // `python_type` names what the caller gets, if nothing catches this.
    explicit Error(std::string message, const char *python_type = "RuntimeError");
    const char *what() const noexcept override { return message_.c_str(); }
    const char *what_without_backtrace() const noexcept { return what(); }
    const std::string &msg() const { return message_; }
    const char *python_type;

  private:
    std::string message_;
};
}

namespace __nbgpu::torch {
[[noreturn]] void fail(const char *python_type, const std::string &message, const char *otherwise = "");
void warn(const std::string &message);
void check_cuda(cudaError_t error);
}

// As in PyTorch these are whole statements, and so need no semicolon.
#define __NBGPU_CHECK(type, condition, ...) \
    if (!(condition)) { \
        __nbgpu::torch::fail(type, c10::str(__VA_ARGS__), "Expected " #condition " to be true, but got false."); \
    }
#define TORCH_CHECK(...) __NBGPU_CHECK("RuntimeError", __VA_ARGS__)
#define TORCH_CHECK_VALUE(...) __NBGPU_CHECK("ValueError", __VA_ARGS__)
#define TORCH_CHECK_TYPE(...) __NBGPU_CHECK("TypeError", __VA_ARGS__)
#define TORCH_CHECK_INDEX(...) __NBGPU_CHECK("IndexError", __VA_ARGS__)
#define TORCH_CHECK_NOT_IMPLEMENTED(...) __NBGPU_CHECK("NotImplementedError", __VA_ARGS__)
#define TORCH_INTERNAL_ASSERT(condition, ...) \
    TORCH_CHECK(condition, #condition " INTERNAL ASSERT FAILED. ", c10::str(__VA_ARGS__))
#define TORCH_INTERNAL_ASSERT_DEBUG_ONLY TORCH_INTERNAL_ASSERT
#define AT_ASSERT TORCH_INTERNAL_ASSERT
#define AT_ASSERTM TORCH_INTERNAL_ASSERT
#define AT_ERROR(...) __nbgpu::torch::fail("RuntimeError", c10::str(__VA_ARGS__))
#define C10_THROW_ERROR(type, message) __nbgpu::torch::fail(#type, message)

#define __NBGPU_COMPARE(a, op, b) TORCH_CHECK((a) op (b), "Check failed: " #a " " #op " " #b " (", a, " vs. ", b, ")")
#define TORCH_CHECK_EQ(a, b) __NBGPU_COMPARE(a, ==, b)
#define TORCH_CHECK_NE(a, b) __NBGPU_COMPARE(a, !=, b)
#define TORCH_CHECK_LT(a, b) __NBGPU_COMPARE(a, <, b)
#define TORCH_CHECK_LE(a, b) __NBGPU_COMPARE(a, <=, b)
#define TORCH_CHECK_GT(a, b) __NBGPU_COMPARE(a, >, b)
#define TORCH_CHECK_GE(a, b) __NBGPU_COMPARE(a, >=, b)

#define TORCH_WARN(...) __nbgpu::torch::warn(c10::str(__VA_ARGS__));
#define TORCH_WARN_ONCE(...) \
    { [[maybe_unused]] static const bool __once = (__nbgpu::torch::warn(c10::str(__VA_ARGS__)), true); }

#define C10_CUDA_CHECK(call) __nbgpu::torch::check_cuda(call)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())

#define TORCH_API
#define C10_API
#define C10_EXPORT
#define C10_UNUSED [[maybe_unused]]
#define C10_STRINGIZE_IMPL(x) #x
#define C10_STRINGIZE(x) C10_STRINGIZE_IMPL(x)
#define C10_CONCATENATE_IMPL(a, b) a##b
#define C10_CONCATENATE(a, b) C10_CONCATENATE_IMPL(a, b)
