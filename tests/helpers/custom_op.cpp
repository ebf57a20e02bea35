// A library of custom operators for ONNX Runtime. Its one operator, custom.Flip, negates float32.
#include <onnxruntime_c_api.h>

#include <algorithm>
#include <functional>
#include <tuple>
#include <vector>

namespace {

constexpr uint32_t kApiVersion = 18;
const OrtApi* api = nullptr;

void flip(void* /*kernel*/, OrtKernelContext* context) {
  const OrtValue* input = nullptr;
  OrtValue* output = nullptr;
  OrtTensorTypeAndShapeInfo* info = nullptr;
  size_t rank = 0;
  size_t count = 0;
  void* from = nullptr;
  void* to = nullptr;
  std::ignore = api->KernelContext_GetInput(context, 0, &input);
  std::ignore = api->GetTensorTypeAndShape(input, &info);
  std::ignore = api->GetDimensionsCount(info, &rank);
  std::ignore = api->GetTensorShapeElementCount(info, &count);
  std::vector<int64_t> dims(rank);
  std::ignore = api->GetDimensions(info, dims.data(), rank);
  api->ReleaseTensorTypeAndShapeInfo(info);
  std::ignore = api->KernelContext_GetOutput(context, 0, dims.data(), rank, &output);
  std::ignore = api->GetTensorMutableData(const_cast<OrtValue*>(input), &from);
  std::ignore = api->GetTensorMutableData(output, &to);
  std::transform(static_cast<float*>(from), static_cast<float*>(from) + count, static_cast<float*>(to), std::negate{});
}

OrtCustomOp describe() {
  OrtCustomOp op{};
  op.version = 8;
  op.GetInputCharacteristic =
      op.GetOutputCharacteristic = [](const OrtCustomOp*, size_t) { return INPUT_OUTPUT_REQUIRED; };
  op.GetInputMemoryType = [](const OrtCustomOp*, size_t) { return OrtMemTypeDefault; };
  op.CreateKernel = [](const OrtCustomOp*, const OrtApi*, const OrtKernelInfo*) { return static_cast<void*>(&api); };
  op.GetName = [](const OrtCustomOp*) { return "Flip"; };
  op.GetExecutionProviderType = [](const OrtCustomOp*) -> const char* { return nullptr; };
  op.GetInputType = op.GetOutputType = [](const OrtCustomOp*, size_t) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT; };
  op.GetInputTypeCount = op.GetOutputTypeCount = [](const OrtCustomOp*) { return size_t{1}; };
  op.KernelCompute = flip;
  op.KernelDestroy = [](void*) {};
  return op;
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): ONNX Runtime looks for this name
extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  static const OrtCustomOp kFlip = describe();
  api = base->GetApi(kApiVersion);
  OrtCustomOpDomain* domain = nullptr;
  std::ignore = api->CreateCustomOpDomain("custom", &domain);
  std::ignore = api->CustomOpDomain_Add(domain, &kFlip);
  return api->AddCustomOpDomain(options, domain);
}
