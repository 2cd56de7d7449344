// The names of PyTorch's operators, by what they give and by whether C++ has them as functions, methods or both.
// The file that reads this defines _FUNCTION, _FACTORY (whose first parameter is no tensor) and _METHOD.
#define _TENSORS __nbgpu::torch::Tensors
#define _PAIR __nbgpu::torch::Pair
#define _TRIPLE __nbgpu::torch::Triple

#define _(name) _FUNCTION(Tensor, name)
_(adaptive_avg_pool1d) _(adaptive_avg_pool2d) _(add_out) _(addmm_out) _(affine_grid_generator) _(avg_pool1d)
_(avg_pool2d) _(baddbmm_out) _(batch_norm) _(bilinear) _(binary_cross_entropy) _(binary_cross_entropy_with_logits)
_(binomial) _(bmm_out) _(cat_out) _(cdist) _(celu) _(celu_) _(channel_shuffle) _(col2im) _(combinations) _(complex)
_(conv1d) _(conv2d) _(conv3d) _(conv_transpose1d) _(conv_transpose2d) _(convolution) _(cosine_similarity)
_(cross_entropy_loss) _(cumsum_out) _(cumulative_trapezoid) _(div_out) _(dropout) _(dropout_) _(elu) _(elu_)
_(embedding) _(empty_like) _(frobenius_norm) _(full_like) _(gelu) _(gelu_) _(glu) _(glu_jvp) _(grid_sampler)
_(grid_sampler_2d) _(group_norm) _(hardsigmoid) _(hardsigmoid_) _(hardswish) _(hardswish_) _(hardtanh) _(hardtanh_)
_(huber_loss) _(im2col) _(imag) _(index_select_out) _(instance_norm) _(kl_div) _(l1_loss) _(layer_norm) _(leaky_relu)
_(leaky_relu_) _(linalg_cholesky) _(linalg_inv) _(linalg_norm) _(linalg_vector_norm) _(linear) _(log_sigmoid)
_(margin_ranking_loss) _(matmul_out) _(max_pool1d) _(max_pool2d) _(mean_out) _(mish) _(mish_) _(mm_out) _(mse_loss)
_(mul_out) _(nll_loss) _(norm_except_dim) _(nuclear_norm) _(one_hot) _(ones_like) _(pad) _(pairwise_distance) _(pdist)
_(pixel_shuffle) _(pixel_unshuffle) _(poisson) _(poisson_nll_loss) _(polar) _(rand_like) _(randint_like) _(randn_like)
_(real) _(reflection_pad1d) _(reflection_pad2d) _(relu6) _(relu6_) _(replication_pad1d) _(replication_pad2d) _(rms_norm)
_(rsub) _(scaled_dot_product_attention) _(searchsorted) _(segment_reduce) _(selu) _(selu_) _(silu) _(silu_)
_(smooth_l1_loss) _(softplus) _(softshrink) _(sub_out) _(sum_out) _(tensordot) _(threshold) _(threshold_) _(trapezoid)
_(trapz) _(upsample_bicubic2d) _(upsample_bilinear2d) _(upsample_linear1d) _(upsample_nearest1d) _(upsample_nearest2d)
_(view_as_complex) _(view_as_real) _(zeros_like)
#undef _

#define _(name) _FUNCTION(Tensor, name) _METHOD(Tensor, name)
_(abs) _(abs_) _(absolute) _(acos) _(acos_) _(acosh) _(acosh_) _(add) _(addbmm) _(addcdiv) _(addcmul) _(addmm) _(addmv)
_(addmv_) _(addr) _(adjoint) _(alias) _(all) _(amax) _(amin) _(angle) _(any) _(arccos) _(arccos_) _(arccosh) _(arccosh_)
_(arcsin) _(arcsin_) _(arcsinh) _(arcsinh_) _(arctan) _(arctan2) _(arctan_) _(arctanh) _(arctanh_) _(argmax) _(argmin)
_(argsort) _(argwhere) _(as_strided) _(as_strided_) _(as_strided_scatter) _(asin) _(asin_) _(asinh) _(asinh_) _(atan)
_(atan2) _(atan_) _(atanh) _(atanh_) _(baddbmm) _(bernoulli) _(bincount) _(bitwise_and) _(bitwise_left_shift)
_(bitwise_not) _(bitwise_or) _(bitwise_right_shift) _(bitwise_xor) _(bmm) _(broadcast_to) _(ceil) _(ceil_) _(cholesky)
_(cholesky_inverse) _(cholesky_solve) _(clamp) _(clamp_) _(clamp_max) _(clamp_max_) _(clamp_min) _(clamp_min_) _(clip)
_(clip_) _(clone) _(conj) _(conj_physical) _(conj_physical_) _(copysign) _(corrcoef) _(cos) _(cos_) _(cosh) _(cosh_)
_(count_nonzero) _(cov) _(cross) _(cumprod) _(cumsum) _(deg2rad) _(deg2rad_) _(det) _(detach) _(detach_) _(diag)
_(diag_embed) _(diagflat) _(diagonal) _(diagonal_scatter) _(diff) _(digamma) _(dist) _(div) _(divide) _(dot) _(eq)
_(erf) _(erf_) _(erfc) _(erfc_) _(erfinv) _(exp) _(exp2) _(exp2_) _(exp_) _(expand) _(expand_as) _(expm1) _(expm1_)
_(fill_) _(fix) _(fix_) _(flatten) _(flip) _(fliplr) _(flipud) _(float_power) _(floor) _(floor_) _(floor_divide) _(fmax)
_(fmin) _(fmod) _(frac) _(frac_) _(gather) _(gcd) _(gcd_) _(ge) _(ger) _(greater) _(greater_equal) _(gt) _(hardshrink)
_(heaviside) _(histc) _(hypot) _(i0) _(i0_) _(igamma) _(igammac) _(index) _(index_add) _(index_copy) _(index_fill)
_(index_put) _(index_put_) _(index_reduce) _(index_select) _(inner) _(inverse) _(isclose) _(isfinite) _(isinf) _(isnan)
_(isneginf) _(isposinf) _(isreal) _(kron) _(lcm) _(lcm_) _(ldexp) _(ldexp_) _(le) _(lerp) _(less) _(less_equal)
_(lgamma) _(log) _(log10) _(log10_) _(log1p) _(log1p_) _(log2) _(log2_) _(log_) _(log_softmax) _(logaddexp)
_(logaddexp2) _(logcumsumexp) _(logdet) _(logical_and) _(logical_not) _(logical_or) _(logical_xor) _(logit) _(logit_)
_(logsumexp) _(lt) _(masked_fill) _(masked_scatter) _(masked_select) _(matmul) _(matrix_exp) _(matrix_power) _(maximum)
_(mean) _(minimum) _(mm) _(moveaxis) _(movedim) _(msort) _(mul) _(multinomial) _(multiply) _(mv) _(mvlgamma)
_(nan_to_num) _(nan_to_num_) _(nanmean) _(nanmedian) _(nansum) _(narrow) _(ne) _(neg) _(neg_) _(negative) _(negative_)
_(nextafter) _(nonzero) _(nonzero_static) _(norm) _(not_equal) _(outer) _(permute) _(pinverse) _(positive) _(pow)
_(prelu) _(prod) _(put) _(rad2deg) _(rad2deg_) _(ravel) _(reciprocal) _(reciprocal_) _(relu) _(relu_) _(remainder)
_(renorm) _(repeat) _(repeat_interleave) _(reshape) _(resize_as_) _(resolve_conj) _(resolve_neg) _(roll) _(rot90)
_(round) _(round_) _(rsqrt) _(rsqrt_) _(scatter) _(scatter_add) _(scatter_reduce) _(select) _(select_scatter) _(sgn)
_(sigmoid) _(sigmoid_) _(sign) _(signbit) _(sin) _(sin_) _(sinc) _(sinc_) _(sinh) _(sinh_) _(slice) _(slice_scatter)
_(softmax) _(sqrt) _(sqrt_) _(square) _(square_) _(squeeze) _(std) _(sub) _(subtract) _(sum) _(swapaxes) _(swapdims)
_(t) _(take) _(take_along_dim) _(tan) _(tan_) _(tanh) _(tanh_) _(tile) _(trace) _(transpose) _(tril) _(triu)
_(true_divide) _(trunc) _(trunc_) _(unflatten) _(unsqueeze) _(var) _(vdot) _(where) _(xlogy) _(xlogy_) _(zero_)
#undef _

#define _(name) _METHOD(Tensor, name)
_(absolute_) _(add_) _(addbmm_) _(addcdiv_) _(addcmul_) _(addmm_) _(addr_) _(arctan2_) _(atan2_) _(baddbmm_)
_(bernoulli_) _(bitwise_and_) _(bitwise_left_shift_) _(bitwise_not_) _(bitwise_or_) _(bitwise_right_shift_)
_(bitwise_xor_) _(cauchy_) _(chalf) _(contiguous) _(copy_) _(copysign_) _(cpu) _(cuda) _(cumprod_) _(cumsum_)
_(digamma_) _(div_) _(divide_) _(eq_) _(erfinv_) _(exponential_) _(fill_diagonal_) _(float_power_) _(floor_divide_)
_(fmod_) _(ge_) _(geometric_) _(grad) _(greater_) _(greater_equal_) _(gt_) _(heaviside_) _(hypot_) _(igamma_)
_(igammac_) _(index_add_) _(index_copy_) _(index_fill_) _(index_reduce_) _(le_) _(lerp_) _(less_) _(less_equal_)
_(lgamma_) _(log_normal_) _(logical_and_) _(logical_not_) _(logical_or_) _(logical_xor_) _(lt_) _(mH) _(mT)
_(masked_fill_) _(masked_scatter_) _(mul_) _(multiply_) _(mvlgamma_) _(ne_) _(new_empty) _(new_empty_strided)
_(new_full) _(new_ones) _(new_zeros) _(nextafter_) _(normal_) _(not_equal_) _(pin_memory) _(polygamma_) _(pow_) _(put_)
_(random_) _(remainder_) _(renorm_) _(requires_grad_) _(reshape_as) _(resize_) _(scatter_) _(scatter_add_)
_(scatter_reduce_) _(set_) _(set_requires_grad) _(sgn_) _(sign_) _(squeeze_) _(sub_) _(subtract_) _(sum_to_size)
_(swapaxes_) _(swapdims_) _(t_) _(to) _(toType) _(transpose_) _(tril_) _(triu_) _(true_divide_) _(type_as) _(unfold)
_(uniform_) _(unsqueeze_) _(view) _(view_as)
#undef _

#define _(name) _FACTORY(Tensor, name)
_(arange) _(atleast_1d) _(atleast_2d) _(block_diag) _(bucketize) _(cartesian_prod) _(cat) _(chain_matmul)
_(column_stack) _(concat) _(concatenate) _(dstack) _(einsum) _(empty) _(empty_permuted) _(empty_strided) _(eye) _(full)
_(hstack) _(isin) _(linspace) _(logspace) _(normal) _(ones) _(pad_sequence) _(rand) _(randint) _(randn) _(randperm)
_(row_stack) _(scalar_tensor) _(stack) _(tensor) _(tril_indices) _(triu_indices) _(vstack) _(zeros)
#undef _

#define _(name) _FACTORY(Tensor, name) _METHOD(Tensor, name)
_(polygamma)
#undef _

#define _(name) _FUNCTION(_PAIR, name)
_(adaptive_max_pool1d) _(adaptive_max_pool2d) _(choose_qparams_optimized) _(std_mean) _(var_mean)
#undef _

#define _(name) _FUNCTION(_PAIR, name) _METHOD(_PAIR, name)
_(aminmax) _(cummax) _(cummin) _(frexp) _(histogram) _(kthvalue) _(mode) _(qr) _(slogdet) _(sort) _(topk)
_(triangular_solve)
#undef _

#define _(name) _FUNCTION(_TENSORS, name)
_(gradient)
#undef _

#define _(name) _FUNCTION(_TENSORS, name) _METHOD(_TENSORS, name)
_(chunk) _(dsplit) _(hsplit) _(nonzero_numpy) _(split) _(split_with_sizes) _(tensor_split) _(unbind) _(vsplit)
#undef _

#define _(name) _FACTORY(_TENSORS, name)
_(broadcast_tensors) _(meshgrid)
#undef _

#define _(name) _FUNCTION(_TRIPLE, name)
_(unique_consecutive) _(unique_dim) _(unique_dim_consecutive)
#undef _

#define _(name) _FUNCTION(_TRIPLE, name) _METHOD(_TRIPLE, name)
_(svd)
#undef _

#define _(name) _FUNCTION(bool, name) _METHOD(bool, name)
_(allclose) _(equal) _(is_nonzero)
#undef _

#define _(name) _METHOD(bool, name)
_(is_leaf) _(is_pinned)
#undef _

#define _(name) _METHOD(void, name)
_(backward) _(retain_grad)
#undef _

#define _(name) _FACTORY(void, name)
_(manual_seed)
#undef _

#undef _TENSORS
#undef _PAIR
#undef _TRIPLE
#undef _FUNCTION
#undef _FACTORY
#undef _METHOD
