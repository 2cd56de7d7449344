// The rest of a PyTorch extension: its `main`, which takes calls from Python, and all that the headers in
// include/cxx/nbgpu/torch only declare. compat/torch/extension.py is the other end.

extern "C" const long *__nbgpu_exchange(const long *message, long count, int needs_line);

namespace __nbgpu::torch {
using at::Tensor;
using Words = std::vector<int64_t>;

const Value absent(Kind::None);

namespace {
// Made at its first use and never destroyed, as an extension's own globals may hold tensors.
struct Runtime {
    std::recursive_mutex turn;
    std::unordered_map<int64_t, std::weak_ptr<TensorFacts>> tensors;
    Words released;
    std::vector<void (*)()> bodies;
    std::vector<Callable> functions;
    Value definitions = Value(Kind::List);
};
Runtime &runtime() {
    static Runtime *the_one = new Runtime;
    return *the_one;
}

void release(TensorFacts *facts) {
    std::lock_guard lock(runtime().turn);
    runtime().tensors.erase(facts->handle);
    runtime().released.push_back(facts->handle);
    delete facts;
}

void write(const Value &value, Words &words) {
    words.push_back((int64_t)value.kind);
    switch (value.kind) {
    case Kind::Text: case Kind::Device: {
        words.push_back(value.text.size());
        size_t start = words.size();
        words.resize(start + (value.text.size() + 7) / 8);
        memcpy(words.data() + start, value.text.data(), value.text.size());
        break;
    }
    case Kind::List: case Kind::Tuple: case Kind::Dict: case Kind::Options: case Kind::Slice:
        words.push_back(value.items.size());
        for (const Value &item : value.items) write(item, words);
        break;
    case Kind::Tensor: words.push_back(value.tensor.__facts->handle); break;
    default: words.push_back(value.number);
    }
}

// A tensor that is known already may have changed, as by `resize_`.
Tensor read_tensor(int64_t handle, const long *&words) {
    Tensor tensor;
    std::weak_ptr<TensorFacts> &known = runtime().tensors[handle];
    if (!(tensor.__facts = known.lock())) known = tensor.__facts = {new TensorFacts{handle}, release};
    TensorFacts &facts = *tensor.__facts;
    facts.type = (c10::ScalarType)*words++;
    facts.is_cuda = *words++, facts.is_contiguous = *words++, facts.requires_grad = *words++;
    facts.address = (char *)*words++, facts.storage_offset = *words++;
    long dims = *words++;
    facts.sizes.assign(words, words + dims), facts.strides.assign(words + dims, words + 2 * dims);
    words += 2 * dims;
    return tensor;
}

void read(const long *&words, Value &value) {
    value.kind = (Kind)*words++, value.number = *words++;
    switch (value.kind) {
    case Kind::Text: case Kind::Device:
        value.text.assign((const char *)words, value.number);
        words += (value.number + 7) / 8;
        break;
    case Kind::List: case Kind::Tuple: case Kind::Dict:
        value.items.resize(value.number);
        for (Value &item : value.items) read(words, item);
        break;
    case Kind::Tensor: value.tensor = read_tensor(value.number, words); break;
    default: break;
    }
}

// A message is a name and values. Python lets go of the tensors that follow only once it has read those.
Words compose(const char *name, std::initializer_list<const Value *> values) {
    Words words;
    words.reserve(64);
    write(name, words);
    words.push_back((int64_t)Kind::List);
    words.push_back(values.size() - std::count(values.begin(), values.end(), &absent));
    for (const Value *value : values)
        if (value != &absent) write(*value, words);
    return words;
}

// Gives false if Python has raised an error, whose text is then the reply.
bool exchange(Words words, Value &reply, bool needs_line = false) {
    std::lock_guard lock(runtime().turn);
    words.insert(words.end(), runtime().released.begin(), runtime().released.end());
    runtime().released.clear();
    const long *answer = __nbgpu_exchange(words.data(), words.size(), needs_line);
    bool is_fine = *answer++;
    read(answer, reply);
    return is_fine;
}

Words raised(const char *python_type, const char *message) {
    Value type(python_type), text(message);
    return compose("!raise", {&type, &text});
}

// As pybind11 turns them into Python's.
Words attempt(Words (*work)(const Value &), const Value &given) {
    try {
        return work(given);
    } catch (const c10::Error &error) {
        return raised(error.python_type, error.what());
    } catch (const std::bad_alloc &error) {
        return raised("MemoryError", error.what());
    } catch (const std::out_of_range &error) {
        return raised("IndexError", error.what());
    } catch (const std::overflow_error &error) {
        return raised("OverflowError", error.what());
    } catch (const std::exception &error) {
        bool is_of_a_value = dynamic_cast<const std::invalid_argument *>(&error) || dynamic_cast<const std::domain_error *>(&error) ||
                             dynamic_cast<const std::length_error *>(&error) || dynamic_cast<const std::range_error *>(&error);
        return raised(is_of_a_value ? "ValueError" : "RuntimeError", error.what());
    } catch (...) {
        return raised("RuntimeError", "Caught an unknown exception!");
    }
}

Words returned(const Value &result) {
    Value pending((int)cudaGetLastError());
    return compose("!return", {&result, &pending});
}

Words start(const Value &) {
    for (auto body : runtime().bodies) body();
    return returned(runtime().definitions);
}

Words call(const Value &request) {
    Value result(Kind::None);
    cudaGetLastError();
    return runtime().functions[request.items[0].number](request.items[1], result) ? returned(result) : compose("!mismatch", {});
}
}

Value::Value() : Value(Kind::Braces) {}
Value::Value(Kind kind, int64_t number) : kind(kind), number(number) {}
Value::Value(Kind kind, std::initializer_list<Value> items) : kind(kind), items(items) {}
Value::Value(std::initializer_list<Value> items) : Value(Kind::List, items) {}
Value::Value(const Value &) = default;
Value::Value(Value &&) noexcept = default;
Value &Value::operator=(const Value &) = default;
Value &Value::operator=(Value &&) noexcept = default;
Value::~Value() = default;
Value::Value(const c10::Scalar &scalar)
    : kind(scalar.isFloatingPoint() ? Kind::Float : scalar.isBoolean() ? Kind::Bool : Kind::Int),
      number(scalar.isFloatingPoint() ? __builtin_bit_cast(int64_t, scalar.toDouble()) : scalar.toLong()) {}
Value::Value(std::string_view text) : kind(Kind::Text), text(text) {}
Value::Value(const Tensor &tensor) : kind(tensor.defined() ? Kind::Tensor : Kind::None), tensor(tensor) {}
Value::Value(c10::Device device) : kind(Kind::Device), text(device.str()) {}
Value::Value(const c10::TensorOptions &options)
    : Value(Kind::Options, {options.dtype_, options.device_, options.requires_grad_, options.pinned_memory_, options.memory_format_}) {}
Value::Value(const at::indexing::Slice &slice) : Value(Kind::Slice, {slice.parts[0], slice.parts[1], slice.parts[2]}) {}
void Value::add(Value item) { items.push_back(std::move(item)); }
c10::Scalar Value::scalar() const {
    return kind == Kind::Float ? c10::Scalar(__builtin_bit_cast(double, number)) : kind == Kind::Bool ? c10::Scalar(!!number) : number;
}

Value ask(const char *name, std::initializer_list<const Value *> values) {
    Value reply;
    if (!exchange(compose(name, values), reply)) fail("Python", reply.text);
    return reply;
}

void unexpected(const char *name, const std::string &wanted) {
    operate<void>("unexpected", name, wanted);  // It raises.
    abort();
}
void warn(const std::string &message) { operate<void>("warn", message); }
void fail(const char *python_type, const std::string &message, const char *otherwise) {
    throw c10::Error(message.empty() ? otherwise : message, python_type);
}
void check_cuda(cudaError_t error) {
    if (error) cudaGetLastError(), fail("CUDA", c10::str("CUDA error: ", cudaGetErrorString(error)));
}

void Guard::set_device(std::optional<c10::Device> device) {
    if (!device) return;
    TORCH_CHECK(device->is_cuda(), "a CUDAGuard was given the device `", *device, "`, which is no CUDA device");
    TORCH_CHECK(device->index() <= 0, "CUDA error: invalid device ordinal");
}

Value keep(Callable callable, Value parameter_types, const std::string &result_type) {
    runtime().functions.push_back(std::move(callable));
    return {runtime().functions.size() - 1, parameter_types, result_type};
}
void define(Value definition) { runtime().definitions.add(std::move(definition)); }
int at_start(void (*body)()) { return runtime().bodies.push_back(body), 0; }
}

using namespace __nbgpu::torch;

int main() {
    for (Words outcome = attempt(start, absent);;) {
        // What Python copied for a call goes with it, so a tensor that is kept has to ask for its address again.
        for (auto &[handle, kept] : runtime().tensors)
            if (auto facts = kept.lock()) facts->address = nullptr;
        fflush(stdout);
        Value request;
        exchange(std::move(outcome), request);
        outcome = attempt(call, request);
    }
}

// Python notes the line that this comes from.
c10::Error::Error(std::string message, const char *python_type) : python_type(python_type), message_(std::move(message)) {
    Value reply;
    exchange(compose("!throw", {}), reply, true);
}

namespace c10 {
const char *toString(ScalarType type) {
#define X(name, number, size) if (type == k##name) return #name;
    __NBGPU_DTYPES(X)
#undef X
    return "Undefined";
}
size_t elementSize(ScalarType type) {
#define X(name, number, size) if (type == k##name) return size;
    __NBGPU_DTYPES(X)
#undef X
    return 0;
}
bool isFloatingType(ScalarType type) {
    return (type >= kHalf && type <= kDouble) || (type >= kBFloat16 && type <= kFloat8_e4m3fnuz);
}
bool isComplexType(ScalarType type) { return type >= kComplexHalf && type <= kComplexDouble; }
bool isIntegralType(ScalarType type, bool include_bool) {
    return type == kBool ? include_bool : !isFloatingType(type) && !isComplexType(type);
}
std::ostream &operator<<(std::ostream &stream, ScalarType type) { return stream << toString(type); }
std::ostream &operator<<(std::ostream &stream, const Scalar &scalar) {
    return scalar.isFloatingPoint() ? stream << scalar.toDouble() : stream << scalar.toLong();
}
std::ostream &operator<<(std::ostream &stream, const TensorOptions &options) {
    return stream << "TensorOptions(dtype=" << options.dtype() << ", device=" << options.device()
                  << ", layout=Strided, requires_grad=" << (options.requires_grad() ? "true" : "false") << ")";
}

Device::Device(const std::string &name) : type_(name.rfind("cuda", 0) ? kCPU : kCUDA), index_(-1) {
    if (size_t colon = name.find(':'); colon != name.npos) index_ = atoi(&name[colon + 1]);
    TORCH_CHECK(name == str(), "Invalid device string: '", name, "'");
}
std::string Device::str() const { return (is_cuda() ? "cuda" : "cpu") + (has_index() ? ":" + std::to_string(index_) : ""); }

int64_t maybe_wrap_dim(int64_t dim, int64_t count) {
    TORCH_CHECK_INDEX(count, "Dimension specified as ", dim, " but tensor has no dimensions");
    TORCH_CHECK_INDEX(-count <= dim && dim < count, "Dimension out of range (expected to be in range of [", -count, ", ",
                      count - 1, "], but got ", dim, ")");
    return dim < 0 ? dim + count : dim;
}
}

std::string_view caffe2::TypeMeta::name() const {
    const char *names[] = {"unsigned char", "signed char", "short int", "int", "long int", "c10::Half", "float", "double"};
    if (type_ >= c10::kByte && type_ <= c10::kDouble) return names[(int)type_];
    return type_ == c10::kBool ? "bool" : type_ == c10::kBFloat16 ? "c10::BFloat16" : toString(type_);
}

namespace at {
TensorFacts &Tensor::facts() const {
    TORCH_CHECK(defined(), "this tensor is undefined: it has been declared or moved from, and given no value");
    return *__facts;
}
int64_t Tensor::size(int64_t index) const { return facts().sizes[maybe_wrap_dim(index, dim())]; }
int64_t Tensor::stride(int64_t index) const { return facts().strides[maybe_wrap_dim(index, dim())]; }
int64_t Tensor::numel() const {
    return std::accumulate(facts().sizes.begin(), facts().sizes.end(), int64_t(1), std::multiplies<int64_t>());
}
bool Tensor::is_contiguous(MemoryFormat format) const {
    return format == MemoryFormat::Contiguous ? facts().is_contiguous : operate<bool>(".is_contiguous", *this, format);
}
TensorOptions Tensor::options() const { return TensorOptions(scalar_type()).device(device()); }

void *Tensor::data_ptr() const {
    if (!facts().address) __facts->address = (char *)operate<int64_t>("address", *this);
    return __facts->address;
}
void *Tensor::typed(ScalarType type) const {
    TORCH_CHECK(type == scalar_type(), "expected scalar type ", type, " but found ", scalar_type());
    return data_ptr();
}
void Tensor::require_accessor(size_t dims, size_t index_size) const {
    TORCH_CHECK(dim() == (int64_t)dims, "TensorAccessor expected ", dims, " dims but tensor has ", dim());
    TORCH_CHECK(index_size > 4 || numel() <= INT32_MAX, "numel needs to be smaller than int32_t max; use packed_accessor64");
}

Scalar Tensor::item() const { return operate<Scalar>("item", *this); }
void Tensor::operator=(const Tensor &source) && { copy_(source); }
void Tensor::operator=(Tensor &&source) && { copy_(source); }
void Tensor::operator=(const Scalar &value) && { fill_(value); }
Tensor Tensor::operator[](const Value &index) const { return operate<Tensor>("[]", *this, index); }
Tensor Tensor::operator-() const { return neg(); }
Tensor Tensor::operator~() const { return bitwise_not(); }
std::ostream &operator<<(std::ostream &stream, const Tensor &tensor) { return stream << operate<std::string>("repr", tensor); }

#define X(op) const Tensor &Tensor::operator op(const Value &other) const { return operate<Tensor>(#op, *this, other), *this; }
X(+=) X(-=) X(*=) X(/=) X(&=) X(|=) X(^=)
#undef X
#define X(op) \
    Tensor operator op(const Tensor &a, const Tensor &b) { return operate<Tensor>(#op, a, b); } \
    Tensor operator op(const Tensor &a, const Scalar &b) { return operate<Tensor>(#op, a, b); } \
    Tensor operator op(const Scalar &a, const Tensor &b) { return operate<Tensor>(#op, a, b); }
X(+) X(-) X(*) X(/) X(%) X(&) X(|) X(^) X(<) X(<=) X(>) X(>=) X(==) X(!=)
#undef X
#define X(name) \
    Tensor Tensor::name() const { return operate<Tensor>("." #name, *this); } \
    Pair Tensor::name(int64_t dim, bool keepdim) const { return operate<Pair>("." #name, *this, dim, keepdim); } \
    Tensor Tensor::name(const Tensor &other) const { return operate<Tensor>("." #name, *this, other); }
X(max) X(min) X(median)
#undef X
}
