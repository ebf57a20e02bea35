#include "assay/engines/descriptor.h"
#include "unit/support.h"

// What an image installs for a version of an engine that only a machine with a GPU could have verified.
namespace assay::test {
namespace {

engines::ImageNeeds image_needs_of(const std::string& spec_string, const std::string& version) {
  const engines::Spec spec = engines::Spec::parse(spec_string);
  return engines::descriptor_of(spec.name).packaging.image_needs(spec, {.name = spec.name, .version = version});
}

// The versions are those of the libraries that libonnxruntime_providers_tensorrt.so links to in each wheel.
TEST(ImageNeeds, OnnxRuntimeGetsTheCudaAndTensorRtOfItsWheel) {
  for (const auto& [version, cuda] :
       {std::pair{"1.18.1", 11}, {"1.19.0", 12}, {"1.26.0", 12}, {"1.27.0", 13}, {"1.32.0", 13}}) {
    const engines::ImageNeeds needs = image_needs_of("ort:provider=tensorrt", version);
    EXPECT_EQ(needs.cuda, cuda) << version;
    EXPECT_THAT(needs.packages, ElementsAre("onnxruntime-gpu", text("tensorrt-cu{}-libs==10.*", cuda)));
    EXPECT_THAT(image_needs_of("ort:provider=cuda", version).packages, ElementsAre("onnxruntime-gpu"));
  }
  EXPECT_THAT(error_of(Cause::kUnsupported, [] { image_needs_of("ort:provider=tensorrt", "1.17.1"); }),
              HasSubstr("TensorRT 8"));
}

// These two releases of the package `tensorrt` require tensorrt_cu12 and tensorrt_cu13.
TEST(ImageNeeds, TensorRtGetsTheCudaOfItsWheel) {
  EXPECT_EQ(image_needs_of("tensorrt", "10.13.0.35").cuda, 12);
  EXPECT_EQ(image_needs_of("tensorrt", "10.13.2.6").cuda, 13);
  EXPECT_THAT(image_needs_of("tensorrt", "").packages, ElementsAre("tensorrt-cu13"));
}

TEST(ImageNeeds, APluginThatDoesNotRunHereIsInstalledAllTheSame) {
  EXPECT_THAT(image_needs_of("ort:provider=tensorrt-rtx", "").packages,
              ElementsAre("onnxruntime", "onnxruntime-ep-nv-tensorrt-rtx"));
}

}  // namespace
}  // namespace assay::test
