// Written by tools/target_tables.py.
R"(source the operators that its Python package has a conversion for
release 2024.1 0 0 0
release 2024.6 0 0 0
release 2025.0 0 0 0
release 2025.2 0 0 0
release 2025.4 0 0 0
release 2026.0 0 0 0
release 2026.2 0 0 0
release 2026.4 0 0 0
release 2026.5 0 0 0
Abs 2024.1=*
Acos 2024.1=*
Acosh 2024.1=*
Add 2024.1=*
AffineGrid 2024.1=*
And 2024.1=*
ArgMax 2024.1=*
ArgMin 2024.1=*
Asin 2024.1=*
Asinh 2024.1=*
Atan 2024.1=*
Atanh 2024.1=*
Attention 2024.1=*
AveragePool 2024.1=*
BatchNormalization 2024.1=*
Bernoulli 2024.1=* 2026.5=
BitCast 2024.1=* 2026.2=
BitShift 2024.1=*
BitwiseAnd 2024.1=*
BitwiseNot 2024.1=*
BitwiseOr 2024.1=*
BitwiseXor 2024.1=*
BlackmanWindow 2024.1=*
Cast 2024.1=*
CastLike 2024.1=*
CausalConvWithState 2024.1=* 2026.2=
Ceil 2024.1=*
Celu 2024.1=*
CenterCropPad 2024.1=*
Clip 2024.1=*
Col2Im 2024.1=* 2026.2= 2026.4=*
Compress 2024.1=*
Concat 2024.1=*
ConcatFromSequence 2024.1=* 2026.4=
Constant 2024.1=*
ConstantOfShape 2024.1=*
Conv 2024.1=*
ConvInteger 2024.1=*
ConvTranspose 2024.1=*
Cos 2024.1=*
Cosh 2024.1=*
CumProd 2024.1=* 2026.2=
CumSum 2024.1=*
DFT 2024.1=*
DeformConv 2024.1=* 2026.2= 2026.5=*
DepthToSpace 2024.1=*
DequantizeLinear 2024.1=*
Det 2024.1=* 2026.2=
Div 2024.1=*
Dropout 2024.1=*
DynamicQuantizeLinear 2024.1=*
Einsum 2024.1=*
Elu 2024.1=*
Equal 2024.1=*
Erf 2024.1=*
Exp 2024.1=*
Expand 2024.1=*
EyeLike 2024.1=*
Flatten 2024.1=*
Floor 2024.1=*
GRU 2024.1=*
Gather 2024.1=*
GatherElements 2024.1=*
GatherND 2024.1=*
Gelu 2024.1=*
Gemm 2024.1=*
GlobalAveragePool 2024.1=*
GlobalLpPool 2024.1=*
GlobalMaxPool 2024.1=*
Greater 2024.1=*
GreaterOrEqual 2024.1=*
GridSample 2024.1=*
GroupNormalization 2024.1=*
HammingWindow 2024.1=*
HannWindow 2024.1=*
HardSigmoid 2024.1=*
HardSwish 2024.1=*
Hardmax 2024.1=*
Identity 2024.1=*
If 2024.1=*
ImageDecoder 2024.1=* 2026.2=
InstanceNormalization 2024.1=*
IsInf 2024.1=*
IsNaN 2024.1=*
LRN 2024.1=*
LSTM 2024.1=*
LayerNormalization 2024.1=*
LeakyRelu 2024.1=*
Less 2024.1=*
LessOrEqual 2024.1=*
LinearAttention 2024.1=* 2026.2=
Log 2024.1=*
LogSoftmax 2024.1=*
Loop 2024.1=*
LpNormalization 2024.1=*
LpPool 2024.1=* 2026.2= 2026.4=*
MatMul 2024.1=*
MatMulInteger 2024.1=*
Max 2024.1=*
MaxPool 2024.1=*
MaxRoiPool 2024.1=*
MaxUnpool 2024.1=* 2026.2= 2026.5=*
Mean 2024.1=*
MeanVarianceNormalization 2024.1=*
MelWeightMatrix 2024.1=* 2026.2=
Min 2024.1=*
Mish 2024.1=*
Mod 2024.1=*
Mul 2024.1=*
Multinomial 2024.1=*
Neg 2024.1=*
NegativeLogLikelihoodLoss 2024.1=*
NonMaxSuppression 2024.1=*
NonZero 2024.1=*
Not 2024.1=*
OneHot 2024.1=*
Optional 2024.1=* 2026.2=
OptionalGetElement 2024.1=* 2026.2=
OptionalHasElement 2024.1=* 2026.2=
Or 2024.1=*
PRelu 2024.1=*
Pad 2024.1=*
Pow 2024.1=*
QLinearConv 2024.1=*
QLinearMatMul 2024.1=*
QuantizeLinear 2024.1=*
RMSNormalization 2024.1=* 2026.2= 2026.4=*
RNN 2024.1=*
RandomNormal 2024.1=*
RandomNormalLike 2024.1=*
RandomUniform 2024.1=*
RandomUniformLike 2024.1=*
Range 2024.1=*
Reciprocal 2024.1=*
ReduceL1 2024.1=*
ReduceL2 2024.1=*
ReduceLogSum 2024.1=*
ReduceLogSumExp 2024.1=*
ReduceMax 2024.1=*
ReduceMean 2024.1=*
ReduceMin 2024.1=*
ReduceProd 2024.1=*
ReduceSum 2024.1=*
ReduceSumSquare 2024.1=*
RegexFullMatch 2024.1=* 2026.2=
Relu 2024.1=*
Reshape 2024.1=*
Resize 2024.1=*
ReverseSequence 2024.1=*
RoiAlign 2024.1=*
RotaryEmbedding 2024.1=* 2026.2= 2026.4=*
Round 2024.1=*
STFT 2024.1=*
Scan 2024.1=*
Scatter 2024.1=*
ScatterElements 2024.1=*
ScatterND 2024.1=*
Selu 2024.1=*
SequenceAt 2024.1=*
SequenceConstruct 2024.1=* 2026.4=
SequenceEmpty 2024.1=* 2026.4=
SequenceErase 2024.1=* 2026.2=
SequenceInsert 2024.1=* 2026.4=
SequenceLength 2024.1=* 2026.2=
SequenceMap 2024.1=* 2026.2=
Shape 2024.1=*
Shrink 2024.1=*
Sigmoid 2024.1=*
Sign 2024.1=*
Sin 2024.1=*
Sinh 2024.1=*
Size 2024.1=*
Slice 2024.1=*
Softmax 2024.1=*
SoftmaxCrossEntropyLoss 2024.1=*
Softplus 2024.1=*
Softsign 2024.1=*
SpaceToDepth 2024.1=*
Split 2024.1=*
SplitToSequence 2024.1=* 2026.4=
Sqrt 2024.1=*
Squeeze 2024.1=*
StringConcat 2024.1=* 2026.2=
StringNormalizer 2024.1=* 2026.2=
StringSplit 2024.1=* 2026.2=
Sub 2024.1=*
Sum 2024.1=*
Swish 2024.1=*
Tan 2024.1=*
Tanh 2024.1=*
TensorScatter 2024.1=* 2026.2= 2026.5=*
TfIdfVectorizer 2024.1=* 2026.2=
ThresholdedRelu 2024.1=*
Tile 2024.1=*
TopK 2024.1=*
Transpose 2024.1=*
Trilu 2024.1=*
Unique 2024.1=*
Unsqueeze 2024.1=*
Upsample 2024.1=*
Where 2024.1=*
Xor 2024.1=*
ai.onnx.ml.ArrayFeatureExtractor 2024.1=* 2026.2=
ai.onnx.ml.Binarizer 2024.1=* 2026.2=
ai.onnx.ml.CastMap 2024.1=* 2026.2=
ai.onnx.ml.CategoryMapper 2024.1=* 2026.2=
ai.onnx.ml.DictVectorizer 2024.1=* 2026.2=
ai.onnx.ml.FeatureVectorizer 2024.1=* 2026.2=
ai.onnx.ml.Imputer 2024.1=* 2026.2=
ai.onnx.ml.LabelEncoder 2024.1=* 2026.2=
ai.onnx.ml.LinearClassifier 2024.1=* 2026.2=
ai.onnx.ml.LinearRegressor 2024.1=* 2026.2=
ai.onnx.ml.Normalizer 2024.1=*
ai.onnx.ml.OneHotEncoder 2024.1=* 2026.2=
ai.onnx.ml.SVMClassifier 2024.1=* 2026.2=
ai.onnx.ml.SVMRegressor 2024.1=* 2026.2=
ai.onnx.ml.Scaler 2024.1=* 2026.2=
ai.onnx.ml.TreeEnsemble 2024.1=* 2026.2=
ai.onnx.ml.TreeEnsembleClassifier 2024.1=* 2026.2=
ai.onnx.ml.TreeEnsembleRegressor 2024.1=* 2026.2=
ai.onnx.ml.ZipMap 2024.1=* 2026.2=
ai.onnx.preview.FlexAttention 2024.1=* 2026.2=
ai.onnx.preview.training.Adagrad 2024.1=* 2026.2=
ai.onnx.preview.training.Adam 2024.1=* 2026.2=
ai.onnx.preview.training.Gradient 2024.1=* 2026.2=
ai.onnx.preview.training.Momentum 2024.1=* 2026.2=
com.microsoft.Attention 2024.1=*
com.microsoft.BiasGelu 2024.1=*
com.microsoft.DequantizeLinear 2024.1=*
com.microsoft.DynamicQuantizeMatMul 2024.1=*
com.microsoft.EmbedLayerNormalization 2024.1=*
com.microsoft.FastGelu 2024.1=*
com.microsoft.FusedConv 2024.1=*
com.microsoft.FusedGemm 2024.1=*
com.microsoft.FusedMatMul 2024.1=*
com.microsoft.GatherBlockQuantized 2024.1=* 2026.2= 2026.4=*
com.microsoft.Gelu 2024.1=*
com.microsoft.GroupQueryAttention 2024.1=*
com.microsoft.MatMulIntegerToFloat 2024.1=*
com.microsoft.MatMulNBits 2024.1=*
com.microsoft.MultiHeadAttention 2024.1=* 2026.2= 2026.4=*
com.microsoft.QLinearAdd 2024.1=*
com.microsoft.QLinearMul 2024.1=*
com.microsoft.QuantizeLinear 2024.1=*
com.microsoft.QuickGelu 2024.1=*
com.microsoft.RotaryEmbedding 2024.1=*
com.microsoft.SkipLayerNormalization 2024.1=*
com.microsoft.SkipSimplifiedLayerNormalization 2024.1=*)"
