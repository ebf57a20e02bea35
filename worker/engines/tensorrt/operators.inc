// Written by tools/target_tables.py.
R"(source docs/operators.md of onnx-tensorrt, and from 11.0 on its release notes
release 8.2 0 13 0
release 8.4 0 17 0
release 8.5 0 17 0
release 8.6 0 17 0
release 10.0 9 20 0
release 10.15 9 24 0
release 11.0 9 24 0
release 11.2 9 24 0
Abs 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Acos 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Acosh 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Add 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
And 8.2=bool
ArgMax 8.2=float16,float32,float64 8.6=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
ArgMin 8.2=float16,float32,float64 8.6=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Asin 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Asinh 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Atan 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Atanh 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Attention 10.15=bfloat16,float16,float32,float64,float8e4m3fn,int8
AveragePool 8.2=float16,float32,float64,int32,int64,int8 10.0=bfloat16,float16,float32,float64
BatchNormalization 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
BlackmanWindow 10.15=float16,float32,float64
Cast 8.2=bool,float16,float32,float64,int32,int64,int8 8.6=bool,float16,float32,float64,int32,int64,int8,uint8 10.0=bfloat16,bool,float16,float32,float64,int32,int64,uint8
CastLike 10.0=bfloat16,bool,float16,float32,float64,int32,int64,uint8
Ceil 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Celu 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Clip 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Concat 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Constant 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64 10.15=bfloat16,bool,float16,float32,float4e2m1,float64,float8e4m3fn,int32,int4,int64
ConstantOfShape 8.2=float32,float64 10.15=bfloat16,bool,float16,float32,float4e2m1,float64,float8e4m3fn,int32,int4,int64
Conv 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
ConvTranspose 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Cos 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Cosh 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
CumSum 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
DFT 11.2=bfloat16,float16,float32,float64
DeformConv 10.15=float16,float32,float64
DepthToSpace 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
DequantizeLinear 8.2=int8 10.0=float8e4m3fn,int4,int8 10.15=float4e2m1,float8e4m3fn,int4,int8
Div 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Dropout 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Einsum 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Elu 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Equal 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Erf 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Exp 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Expand 8.2=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
EyeLike 8.2=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Flatten 8.2=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Floor 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
GRU 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Gather 8.2=float16,float32,float64,int32,int64,int8 8.5=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
GatherElements 8.2=float16,float32,float64,int32,int64,int8 8.5=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
GatherND 8.2=float16,float32,float64,int32,int64,int8 8.5=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Gelu 10.0=bfloat16,float16,float32,float64,int32,int64,int8
Gemm 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
GlobalAveragePool 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
GlobalLpPool 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
GlobalMaxPool 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Greater 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
GreaterOrEqual 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
GridSample 8.5=float16,float32,float64
GroupNormalization 8.6=float16,float32,float64 10.0=bfloat16,float16,float32,float64
HammingWindow 10.15=float16,float32,float64
HannWindow 10.15=float16,float32,float64
HardSigmoid 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
HardSwish 8.4=float16,float32,float64 8.5=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Hardmax 10.0=bfloat16,float16,float32,float64
Identity 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
If 8.2=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
ImageScaler 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
InstanceNormalization 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
IsInf 8.6=float16,float32,float64 10.0=bfloat16,float16,float32,float64
IsNaN 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
LRN 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
LSTM 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
LayerNormalization 8.6=float16,float32,float64 10.0=bfloat16,float16,float32,float64
LeakyRelu 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Less 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
LessOrEqual 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Log 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
LogSoftmax 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Loop 8.2=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
LpNormalization 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
LpPool 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
MatMul 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Max 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
MaxPool 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Mean 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,float8e4m3fn,int32,int64
MeanVarianceNormalization 8.5=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Min 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Mish 10.0=float16,float32,float64
Mod 8.5=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Mul 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Neg 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
NonMaxSuppression 8.5=float16,float32,float64
NonZero 8.5=float16,float32,float64
Not 8.2=bool
OneHot 8.5=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Or 8.2=bool
PRelu 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Pad 8.2=float16,float32,float64,int32,int64,int8 10.0=bfloat16,float16,float32,float64,int32,int64
ParametricSoftplus 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Pow 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64 10.15=bfloat16,float16,float32,float64,int32,int64
QuantizeLinear 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
RMSNormalization 10.15=bfloat16,float16,float32,float64
RNN 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
RandomNormal 8.4=float16,float32,float64 10.0=bfloat16,float16,float32,float64
RandomNormalLike 8.4=float16,float32,float64 10.0=bfloat16,float16,float32,float64
RandomUniform 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
RandomUniformLike 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Range 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Reciprocal 8.4=float16,float32,float64 10.0=bfloat16,float16,float32,float64
ReduceL1 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceL2 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceLogSum 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceLogSumExp 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceMax 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceMean 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceMin 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceProd 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceSum 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
ReduceSumSquare 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64,int32,int64
Relu 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64,int32,int64
Reshape 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Resize 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
ReverseSequence 8.2=float16,float32,float64 8.6=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
RoiAlign 8.5=float16,float32,float64
RotaryEmbedding 10.15=bfloat16,float16,float32,float64
Round 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
STFT 10.15=float32,float64
ScaledTanh 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Scan 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Scatter 8.2=float16,float32,float64,int32,int64,int8 10.0=bfloat16,float16,float32,float64,int32,int64
ScatterElements 8.2=float16,float32,float64,int32,int64,int8 10.0=bfloat16,float16,float32,float64,int32,int64
ScatterND 8.2=float16,float32,float64,int32,int64,int8 10.0=bfloat16,float16,float32,float64,int32,int64
Selu 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Shape 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Shrink 8.4=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Sigmoid 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Sign 8.2=float16,float32,float64,int32,int64,int8 10.0=bfloat16,float16,float32,float64,int32,int64
Sin 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Sinh 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Size 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Slice 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Softmax 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Softplus 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Softsign 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
SpaceToDepth 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Split 8.2=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Sqrt 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Squeeze 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Sub 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Sum 8.2=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Swish 11.0=bfloat16,float16,float32,float64
Tan 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Tanh 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
TensorScatter 10.15=bfloat16,float16,float32,float64,int32,int64
ThresholdedRelu 8.2=float16,float32,float64,int8 10.0=bfloat16,float16,float32,float64
Tile 8.2=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
TopK 8.2=float16,float32,float64 8.6=float16,float32,float64,int32,int64 10.0=bfloat16,float16,float32,float64,int32,int64
Transpose 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Trilu 8.5=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Unsqueeze 8.2=bool,float16,float32,float64,int32,int64,int8 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Upsample 8.2=float16,float32,float64 10.0=bfloat16,float16,float32,float64
Where 8.2=bool,float16,float32,float64,int32,int64 10.0=bfloat16,bool,float16,float32,float64,int32,int64
Xor 8.4=bool)"
