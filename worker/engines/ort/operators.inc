// Written by tools/target_tables.py.
R"(source the CPU kernels that its Python package lists, and the versions that it loads
release 1.17 7 20 9
release 1.18 7 21 10
release 1.19 7 21 10
release 1.20 7 21 10
release 1.21 7 22 10
release 1.22 7 22 10
release 1.23 7 23 11
release 1.24 7 25 13
release 1.25 7 26 13
release 1.26 7 26 13
release 1.27 7 26 13
release 1.28 7 26 13
release 1.29 7 26 13
release 1.30 7 26 13
release 1.31 7 26 13
release 1.32 7 28 14
Abs 1.17=float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
Acos 1.17=float16,float32
Acosh 1.17=float16,float32
Add 1.17=float16,float32,float64,int32,int64 1.21=float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
Affine 1.17=*
AffineGrid 1.17=*
And 1.17=bool
ArgMax 1.17=float16,float32,float64,int32,int8,uint8 1.20=float16,float32,float64,int32,int64,int8,uint8
ArgMin 1.17=float16,float32,float64,int32 1.20=float16,float32,float64,int32,int64,int8,uint8
Asin 1.17=float16,float32
Asinh 1.17=float16,float32
Atan 1.17=float16,float32
Atanh 1.17=float16,float32
Attention 1.23=*
AveragePool 1.17=float16,float32
BatchNormalization 1.17=float16,float32,float64
Bernoulli 1.17=*
BitCast 1.25=bfloat16,float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
BitShift 1.17=uint32,uint64,uint8 1.32=int16,int32,int64,int8,uint16,uint32,uint64,uint8
BitwiseAnd 1.17=int16,int32,int64,int8,uint16,uint32,uint64,uint8
BitwiseNot 1.17=int16,int32,int64,int8,uint16,uint32,uint64,uint8
BitwiseOr 1.17=int16,int32,int64,int8,uint16,uint32,uint64,uint8
BitwiseXor 1.17=int16,int32,int64,int8,uint16,uint32,uint64,uint8
BlackmanWindow 1.17=*
Cast 1.17=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8 1.23=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int4,int64,int8,string,uint16,uint32,uint4,uint64,uint8 1.24=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int2,int32,int4,int64,int8,string,uint16,uint2,uint32,uint4,uint64,uint8 1.27=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,float8e8m0,int16,int2,int32,int4,int64,int8,string,uint16,uint2,uint32,uint4,uint64,uint8
CastLike 1.17=*
CausalConvWithState 1.32=*
Ceil 1.17=float16,float32,float64
Celu 1.17=*
CenterCropPad 1.17=*
Clip 1.17=*
Col2Im 1.17=float16,float32
Compress 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Concat 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
ConcatFromSequence 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Constant 1.17=*
ConstantOfShape 1.17=int64
Conv 1.17=float16,float32
ConvInteger 1.17=uint8 1.24=int8,uint8
ConvTranspose 1.17=float16,float32
Cos 1.17=float16,float32 1.29=float16,float32,float64
Cosh 1.17=float16,float32
Crop 1.17=*
CumProd 1.25=float16,float32,float64,int32,int64,uint32,uint64
CumSum 1.17=float16,float32,float64,int32,int64
DFT 1.17=float16,float32,float64
DeformConv 1.25=float16,float32,float64
DepthToSpace 1.17=float16,float32,float64 1.21=float16,float32,float64,uint8 1.28=float16,float32,float64,int8,uint8
DequantizeLinear 1.17=float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int32,int8,uint8 1.18=float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int8,uint16,uint8 1.19=float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int4,int8,uint16,uint4,uint8 1.24=float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int2,int32,int4,int8,uint16,uint2,uint4,uint8
Det 1.17=float16,float32
Div 1.17=float16,float32,float64,int32,int64 1.21=float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
Dropout 1.17=float16,float32,float64
DynamicQuantizeLinear 1.17=*
DynamicSlice 1.17=*
Einsum 1.17=float16,float32,float64,int32,int64 1.32=bfloat16,float16,float32,float64,int32,int64
Elu 1.17=*
Equal 1.17=bool,float16,float32,float64,int32,int64,string 1.21=bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Erf 1.17=float16,float32
Exp 1.17=float16,float32,float64
Expand 1.17=bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
EyeLike 1.17=float16,float32,float64,int32,int64,uint64
Flatten 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Floor 1.17=float16,float32,float64
GRU 1.17=float16,float32,float64
Gather 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
GatherElements 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
GatherND 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Gelu 1.17=*
Gemm 1.17=float16,float32,float64
GlobalAveragePool 1.17=float16,float32
GlobalLpPool 1.17=float16,float32
GlobalMaxPool 1.17=float16,float32
Greater 1.17=float16,float32,float64,int32,int64 1.21=float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
GreaterOrEqual 1.17=*
GridSample 1.17=float16,float32,float64
GroupNormalization 1.17=*
HammingWindow 1.17=*
HannWindow 1.17=*
HardSigmoid 1.17=*
HardSwish 1.17=*
Hardmax 1.17=float16,float32
Identity 1.17=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
If 1.17=bool
ImageScaler 1.17=*
InstanceNormalization 1.17=float16,float32
IsInf 1.17=float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz 1.18=bfloat16,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz
IsNaN 1.17=float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz 1.18=bfloat16,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz
LRN 1.17=float16,float32
LSTM 1.17=float16,float32,float64
LayerNormalization 1.17=*
LeakyRelu 1.17=*
Less 1.17=float16,float32,float64,int32,int64 1.21=float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
LessOrEqual 1.17=*
LinearAttention 1.32=*
Log 1.17=float16,float32,float64
LogSoftmax 1.17=*
Loop 1.17=int64
LpNormalization 1.17=float16,float32,float64
LpPool 1.17=float16,float32
MatMul 1.17=float16,float32,float64,int32,int64,uint32,uint64
MatMulInteger 1.17=int8,uint8
Max 1.17=float16,float32,float64,int32,int64,uint32,uint64 1.24=float16,float32,float64,int32,int64,int8,uint32,uint64,uint8
MaxPool 1.17=float16,float32,float64,int8,uint8
MaxRoiPool 1.17=float16,float32
MaxUnpool 1.17=float16,float32
Mean 1.17=float16,float32
MeanVarianceNormalization 1.17=*
MelWeightMatrix 1.17=int32,int64
MemcpyFromHost 1.23=*
MemcpyToHost 1.23=*
Min 1.17=float16,float32,float64,int32,int64,uint32,uint64 1.24=float16,float32,float64,int32,int64,int8,uint32,uint64,uint8
Mish 1.17=*
Mod 1.17=float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
Mul 1.17=float16,float32,float64,int32,int64 1.21=float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
Multinomial 1.17=float16,float32
Neg 1.17=float16,float32,float64,int32,int64,int8 1.21=float16,float32,float64,int16,int32,int64,int8
NegativeLogLikelihoodLoss 1.17=*
NonMaxSuppression 1.17=*
NonZero 1.17=bool,float16,float32,int32,int64,uint8
Not 1.17=bool
OneHot 1.17=float16,float32,int32,int64
Optional 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
OptionalGetElement 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
OptionalHasElement 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Or 1.17=bool
PRelu 1.17=*
Pad 1.17=bool,float16,float32,float64,int32,int64,int8,uint32,uint64,uint8 1.32=bfloat16,bool,float16,float32,float64,int32,int64,int8,uint32,uint64,uint8
ParametricSoftplus 1.17=*
Pow 1.17=float16,float32,float64,int32,int64
QLinearConv 1.17=int8,uint8
QLinearMatMul 1.17=int8,uint8
QuantizeLinear 1.17=float16,float32
RMSNormalization 1.23=*
RNN 1.17=float16,float32
RandomNormal 1.17=*
RandomNormalLike 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
RandomUniform 1.17=*
RandomUniformLike 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Range 1.17=*
Reciprocal 1.17=float16,float32,float64
ReduceL1 1.17=*
ReduceL2 1.17=*
ReduceLogSum 1.17=*
ReduceLogSumExp 1.17=*
ReduceMax 1.17=bool,float16,float32,float64,int32,int64,int8,uint8
ReduceMean 1.17=float16,float32,float64,int32 1.20=float16,float32,float64,int32,int64
ReduceMin 1.17=bool,float16,float32,float64,int32,int64,int8,uint8
ReduceProd 1.17=float16,float32,int32,int64 1.20=float16,float32,float64,int32,int64
ReduceSum 1.17=float16,float32,float64,int32,int64
ReduceSumSquare 1.17=*
RegexFullMatch 1.17=string
Relu 1.17=*
Reshape 1.17=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Resize 1.17=float16,float32,int32,int8,uint8
ReverseSequence 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
RoiAlign 1.17=float16,float32,float64
RotaryEmbedding 1.23=*
Round 1.17=float16,float32,float64
STFT 1.17=float16,float32,float64
Scale 1.17=*
ScaledTanh 1.17=*
Scan 1.17=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Scatter 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
ScatterElements 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
ScatterND 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Selu 1.17=*
SequenceAt 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
SequenceConstruct 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
SequenceEmpty 1.17=*
SequenceErase 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
SequenceInsert 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
SequenceLength 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
SequenceMap 1.17=*
Shape 1.17=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Shrink 1.17=*
Sigmoid 1.17=float16,float32,float64
Sign 1.17=bfloat16,float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
SimplifiedLayerNormalization 1.17=*
Sin 1.17=float16,float32,float64
Sinh 1.17=float16,float32
Size 1.17=bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Slice 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Softmax 1.17=*
SoftmaxCrossEntropyLoss 1.17=*
Softplus 1.17=*
Softsign 1.17=*
SpaceToDepth 1.17=float16,float32,float64 1.28=float16,float32,float64,int8,uint8
Split 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
SplitToSequence 1.17=float16,float32,float64,int32,int64,string 1.23=bool,float16,float32,float64,int32,int64,string
Sqrt 1.17=float16,float32,float64
Squeeze 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
StringConcat 1.17=string
StringNormalizer 1.17=string
StringSplit 1.17=string
Sub 1.17=float16,float32,float64,int32,int64 1.21=float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
Sum 1.17=float16,float32,float64
Swish 1.24=*
Tan 1.17=float16,float32
Tanh 1.17=float16,float32,float64
TensorScatter 1.25=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8 1.29=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,uint16,uint32,uint64,uint8
TfIdfVectorizer 1.17=int32,int64,string
ThresholdedRelu 1.17=*
Tile 1.17=bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
TopK 1.17=float16,float32,float64,int32,int64 1.26=float16,float32,float64,int16,int32,int64,int8,uint8
Transpose 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8 1.19=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int32,int4,int64,int8,string,uint16,uint32,uint4,uint64,uint8 1.24=bfloat16,bool,float16,float32,float64,float8e4m3fn,float8e4m3fnuz,float8e5m2,float8e5m2fnuz,int16,int2,int32,int4,int64,int8,string,uint16,uint2,uint32,uint4,uint64,uint8
Trilu 1.17=float16,float32,float64,int64 1.19=bool,float16,float32,float64,int64 1.29=bool,float16,float32,float64,int32,int64
Unique 1.17=float16,float32,float64,int64,int8,string 1.32=bfloat16,float16,float32,float64,int64,int8,string
Unsqueeze 1.17=bfloat16,bool,float16,float32,float64,int16,int32,int64,int8,string,uint16,uint32,uint64,uint8
Upsample 1.17=float16,float32,int32,int8,uint8
Where 1.17=float16,float32,float64,int32,int64,string,uint8 1.31=float16,float32,float64,int32,int64,int8,string,uint32,uint8
Xor 1.17=bool
ai.onnx.ml.ArrayFeatureExtractor 1.17=float16,float32,float64,int32,int64,string
ai.onnx.ml.Binarizer 1.17=float16,float32
ai.onnx.ml.CastMap 1.17=float16,float32,string
ai.onnx.ml.CategoryMapper 1.17=int64,string
ai.onnx.ml.DictVectorizer 1.17=float16,float32,float64,int64,string
ai.onnx.ml.FeatureVectorizer 1.17=float16,float32,float64,int32,int64
ai.onnx.ml.Imputer 1.17=float16,float32,int64
ai.onnx.ml.LabelEncoder 1.17=float16,float32,float64,int64,string
ai.onnx.ml.LinearClassifier 1.17=float16,float32,float64,int32,int64
ai.onnx.ml.LinearRegressor 1.17=float16,float32
ai.onnx.ml.Normalizer 1.17=float16,float32,float64,int32,int64
ai.onnx.ml.OneHotEncoder 1.17=float16,float32,float64,int64,string
ai.onnx.ml.SVMClassifier 1.17=float16,float32,float64,int32,int64
ai.onnx.ml.SVMRegressor 1.17=float16,float32
ai.onnx.ml.Scaler 1.17=float16,float32,float64,int32,int64
ai.onnx.ml.TreeEnsemble 1.21=float16,float32,float64
ai.onnx.ml.TreeEnsembleClassifier 1.17=float16,float32,float64,int32,int64
ai.onnx.ml.TreeEnsembleRegressor 1.17=float16,float32,float64
ai.onnx.ml.ZipMap 1.17=float16,float32
com.microsoft.Attention 1.17=*
com.microsoft.AttnLSTM 1.17=*
com.microsoft.BeamSearch 1.17=*
com.microsoft.BiasGelu 1.17=*
com.microsoft.BifurcationDetector 1.17=*
com.microsoft.BranchwiseRMSNorm 1.31=*
com.microsoft.CDist 1.17=*
com.microsoft.CausalConvWithState 1.25=*
com.microsoft.ConvTransposeWithDynamicPads 1.17=*
com.microsoft.CropAndResize 1.17=*
com.microsoft.DecoderMaskedMultiHeadAttention 1.20=*
com.microsoft.DequantizeLinear 1.17=*
com.microsoft.DynamicQuantizeLSTM 1.17=*
com.microsoft.DynamicQuantizeMatMul 1.17=*
com.microsoft.DynamicTimeWarping 1.20=*
com.microsoft.EmbedLayerNormalization 1.17=*
com.microsoft.EngramGate 1.30=*
com.microsoft.ExpandDims 1.17=*
com.microsoft.FastGelu 1.17=*
com.microsoft.FusedConv 1.17=*
com.microsoft.FusedGemm 1.17=*
com.microsoft.FusedMatMul 1.17=*
com.microsoft.GatedAdd 1.30=*
com.microsoft.GatedDeltaNet 1.32=*
com.microsoft.GatedRMSNorm 1.30=*
com.microsoft.GatherBlockQuantized 1.20=*
com.microsoft.GatherND 1.17=*
com.microsoft.GatherPacked 1.32=*
com.microsoft.Gelu 1.17=*
com.microsoft.GreedySearch 1.17=*
com.microsoft.GridSample 1.17=*
com.microsoft.GroupQueryAttention 1.18=*
com.microsoft.HyperConnectionPostMix 1.31=*
com.microsoft.HyperConnectionPreMix 1.31=*
com.microsoft.Inverse 1.17=*
com.microsoft.LinearAttention 1.25=*
com.microsoft.LinearAttentionGate 1.30=*
com.microsoft.MRotaryEmbedding 1.29=*
com.microsoft.MatMulBnb4 1.17=*
com.microsoft.MatMulFpQ4 1.17=*
com.microsoft.MatMulInteger16 1.17=*
com.microsoft.MatMulIntegerToFloat 1.17=*
com.microsoft.MatMulNBits 1.17=*
com.microsoft.MaxpoolWithMask 1.17=*
com.microsoft.MoE 1.23=*
com.microsoft.MoEGroupRouter 1.32=*
com.microsoft.MultiHeadAttention 1.17=*
com.microsoft.MurmurHash3 1.17=*
com.microsoft.NGramHashMapping 1.30=*
com.microsoft.NGramRepeatBlock 1.17=*
com.microsoft.NhwcMaxPool 1.17=*
com.microsoft.Pad 1.17=*
com.microsoft.QAttention 1.17=*
com.microsoft.QEmbedLayerNormalization 1.17=*
com.microsoft.QGemm 1.17=*
com.microsoft.QLinearAdd 1.17=*
com.microsoft.QLinearAveragePool 1.17=*
com.microsoft.QLinearConcat 1.17=*
com.microsoft.QLinearConv 1.17=*
com.microsoft.QLinearGlobalAveragePool 1.17=*
com.microsoft.QLinearLeakyRelu 1.17=*
com.microsoft.QLinearMul 1.17=*
com.microsoft.QLinearSigmoid 1.17=*
com.microsoft.QLinearSoftmax 1.17=*
com.microsoft.QLinearWhere 1.17=*
com.microsoft.QMoE 1.23=*
com.microsoft.QuantizeLinear 1.17=*
com.microsoft.QuickGelu 1.17=*
com.microsoft.Range 1.17=*
com.microsoft.RotaryEmbedding 1.17=*
com.microsoft.SampleOp 1.17=*
com.microsoft.Sampling 1.17=*
com.microsoft.ScaledSiLU 1.31=*
com.microsoft.SkipLayerNormalization 1.17=*
com.microsoft.SkipSimplifiedLayerNormalization 1.17=*
com.microsoft.SparseAttention 1.19=*
com.microsoft.SparseToDenseMatMul 1.17=*
com.microsoft.Tokenizer 1.17=*
com.microsoft.TransposeMatMul 1.17=*
com.microsoft.Trilu 1.17=*
com.microsoft.UnfoldTensor 1.20=*
com.microsoft.Unique 1.17=*
com.microsoft.VarlenCausalConvWithState 1.32=*
com.microsoft.VarlenNGramHashMapping 1.31=*
com.microsoft.WhisperBeamSearch 1.17=*
com.microsoft.WordConvEmbedding 1.17=*)"
