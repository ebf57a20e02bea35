#include "assay/independence/rules.h"

#include <map>

namespace assay::independence {
namespace {

struct Family {
  RowRule rule;
  std::string_view standard;   // names, with spaces between them
  std::string_view microsoft;  // in the domain com.microsoft
  std::string_view ml;         // in the domain ai.onnx.ml
};

constexpr auto kFamilies = std::to_array<Family>({
    {broadcasting,
     "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor Cast CastLike "
     "Ceil Celu Cos Cosh Div Elu Equal Erf Exp Expm1 Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity "
     "IsInf "
     "IsNaN LeakyRelu Less LessOrEqual Log Log1p Max Mean Min Mish Mod Mul Neg Not Or PRelu Pow Reciprocal "
     "RegexFullMatch "
     "Relu Round Selu Shrink Sigmoid Sign Sin Sinh Softplus Softsign Sqrt StringConcat Sub Sum Swish Tan Tanh "
     "ThresholdedRelu Where Xor",
     "BiasGelu FastGelu Gelu QuickGelu", "Binarizer LabelEncoder"},
    {on_first_input, "Clip Dropout", "QLinearLeakyRelu QLinearSigmoid"},
    {quantization, "DequantizeLinear QuantizeLinear", "DequantizeLinear QuantizeLinear"},
    {quantized_binary, "", "QLinearAdd QLinearMul"},
    {quantized_where, "", "QLinearWhere"},
    {dynamic_quantization, "DynamicQuantizeLinear", "DynamicQuantizeLSTM DynamicQuantizeMatMul"},

    {reduction,
     "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
     "ReduceSumSquare"},
    {arg_extreme, "ArgMax ArgMin"},
    {along_last_axis, "LpNormalization TopK"},
    {cumulative, "CumProd CumSum"},
    {softmax, "Hardmax LogSoftmax Softmax", "QLinearSoftmax"},
    {layer_norm, "LayerNormalization RMSNormalization SimplifiedLayerNormalization"},
    {skip_layer_norm, "", "SkipLayerNormalization SkipSimplifiedLayerNormalization"},
    {triangle, "Trilu"},
    {one_hot, "OneHot"},

    {matmul, "MatMul MatMulInteger QLinearMatMul", "FusedMatMul MatMulIntegerToFloat"},
    {gemm, "Gemm", "FusedGemm QGemm"},
    {quantized_weights, "", "MatMulNBits"},
    {einsum, "Einsum"},

    {per_sample,
     "AveragePool Conv ConvInteger ConvTranspose DepthToSpace GlobalAveragePool GlobalLpPool GlobalMaxPool "
     "GroupNormalization InstanceNormalization LRN LpPool QLinearConv STFT SpaceToDepth",
     "NhwcMaxPool QLinearAveragePool QLinearConv QLinearGlobalAveragePool"},
    {fused_conv, "", "FusedConv"},
    {batch_norm, "BatchNormalization"},
    {max_pool, "MaxPool"},
    {grid_sample, "GridSample"},
    {resize, "Resize Upsample"},
    {recurrent, "GRU LSTM RNN"},
    {attention, "Attention"},
    {rotary_embedding, "RotaryEmbedding"},
    {packed_attention, "", "Attention QAttention"},
    {multi_head_attention, "", "MultiHeadAttention"},
    {embedding_norm, "", "EmbedLayerNormalization QEmbedLayerNormalization"},
    {classical_model, "", "",
     "ArrayFeatureExtractor Imputer LinearClassifier LinearRegressor Normalizer SVMClassifier SVMRegressor Scaler "
     "TreeEnsemble TreeEnsembleClassifier TreeEnsembleRegressor"},

    {reshape, "Reshape"},
    {regroup, "Flatten Squeeze Unsqueeze"},
    {transpose, "Transpose"},
    {concat, "Concat", "QLinearConcat"},
    {split, "Split"},
    {slice, "Slice"},
    {pad, "Pad"},
    {expand, "Expand"},
    {tile, "Tile"},
    {constant_of_shape, "ConstantOfShape"},

    {range, "Range"},
    {gather, "Gather", "GatherBlockQuantized"},
    {gather_elements, "GatherElements Scatter ScatterElements"},
    {gather_nd, "GatherND"},
});

}  // namespace

RowRule rule_for(std::string_view op_name) {
  static const auto kRules = [] {
    std::map<std::string, RowRule, std::less<>> rules;
    const auto add = [&](const std::string& domain, std::string_view names, RowRule rule) {
      for (const std::string& name : assay::split(names, ' ')) {
        if (!name.empty()) rules.emplace(domain + name, rule);
      }
    };
    for (const Family& family : kFamilies) {
      add("", family.standard, family.rule);
      add("com.microsoft.", family.microsoft, family.rule);
      add("ai.onnx.ml.", family.ml, family.rule);
    }
    return rules;
  }();
  const auto found = kRules.find(op_name);
  return found != kRules.end() ? found->second : nullptr;
}

}  // namespace assay::independence
