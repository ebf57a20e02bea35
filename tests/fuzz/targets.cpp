// libFuzzer's targets, of which --target=NAME chooses one. Each may throw an Error, and nothing else.
// Where one has several parsers, the first byte chooses among them. tests/fuzzing.py makes the seeds.
#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/base/parallel.h"
#include "assay/base/unicode.h"
#include "assay/bench/baseline.h"
#include "assay/conform/state.h"
#include "assay/engines/mapping.h"
#include "assay/engines/profiles.h"
#include "assay/inputs/options.h"
#include "assay/inputs/preprocessor.h"
#include "assay/io/accepted.h"
#include "assay/io/decode.h"
#include "assay/io/encode.h"
#include "assay/io/image_file.h"
#include "assay/io/image_metadata.h"
#include "assay/io/inference_protocol.h"
#include "assay/io/json_tensors.h"
#include "assay/io/model_text.h"
#include "assay/io/npy.h"
#include "assay/io/npz.h"
#include "assay/io/provenance.h"
#include "assay/io/value_file.h"
#include "assay/io/wav_file.h"
#include "assay/lint/lint.h"
#include "assay/metrics/box_labels.h"
#include "assay/metrics/labels.h"
#include "assay/net/client.h"
#include "assay/net/token.h"
#include "assay/quantize/table.h"
#include "assay/view/page.h"
#include "worker/channel.h"
#include "worker/engines/openvino/openvino.h"

namespace assay {
namespace {

using Parser = std::function<void(const Bytes&)>;

Path scratch(const char* name) {
  static const ScratchFolder kFolder;
  return Path(kFolder.path()) / name;
}

Path saved(const Bytes& content, const char* name) {
  Path path = scratch(name);
  std::ofstream(path, std::ios::binary) << content.view();
  return path;
}

void require(bool holds) {
  if (!holds) std::abort();
}

// tests/fuzzing.py has the same one, for a calibration table that fits it.
const Model& small_model() {
  static const Model kModel = io::parse_model(R"(<ir_version: 10, opset_import: ["" : 20]>
    g (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) })");
  return kModel;
}

void binary_model(const Bytes& content) {
  io::ExternalFiles files(scratch("model.onnx"));
  const Model model = io::decode_model(content, files);
  for (const Node* node : model.graph->nodes()) {
    io::source_of(*node);
    io::module_classes_of(*node);
  }
  const Bytes again(io::encode_model(model).flatten());
  require(io::encode_model(io::decode_model(again, files)).flatten().size() == again.size());
  io::print_model(model);
}

void text_model(const Bytes& content) {
  io::print_model(io::parse_model(decode_text(content.view()), scratch("model")));
}

void lint_model(const Bytes& content) { lint::lint({.model = saved(content, "model.onnx"), .targets = {"ort:1.24"}}); }

void npy(const Bytes& content) {
  const Tensor tensor = io::decode_npy(content);
  require(io::decode_npy(Bytes(io::encode_npy(tensor).flatten())).dims() == tensor.dims());
}

Parser value_file(bool is_sequence, bool is_optional) {
  return [=](const Bytes& content) {
    Type type = is_sequence ? Type::sequence(DType::kFloat32) : Type::tensor(DType::kFloat32);
    type.is_optional = is_optional;
    io::load_value(saved(content, "input_0.pb"), type);
  };
}

void image(const Bytes& content) {
  io::upright(Tensor::zeros(DType::kUint8, {2, 3, 3}), content.view());
  io::load_image(saved(content, "image.png"));
}

void labels(const Bytes& content) {
  const std::vector<inputs::Sample> samples{{.name = "data/a.png"}, {.name = "data/b.png"}};
  std::ignore = metrics::Labels(saved(content, "labels.csv"), "data", samples).of("data/a.png", 1);
}

void texts(const Bytes& content) {
  std::ignore = metrics::Labels(saved(content, "texts.csv"), "data", false).of("data/a.png", 1);
}

void yolo_labels(const Bytes& content) {
  metrics::load_yolo_labels(saved(content, "a.txt"), inputs::ImageFrame::filling(8, 8, 8, 8));
}

void coco_labels(const Bytes& content) { std::ignore = metrics::CocoLabels(saved(content, "coco.json")).of("a.png"); }

void preprocessor(const Bytes& content) {
  const Type type = Type::tensor(DType::kFloat32, Shape{3, Dim::unknown(), Dim::unknown()});
  const auto stored =
      inputs::preprocessing_for({}, type, {.preprocessor = saved(content, "config.json")}, std::nullopt);
  std::ignore = inputs::ImageRecipe(type, stored.range, stored.image).frame_for(30, 40);
}

void mapping(const Bytes& content) {
  const engines::Mapping read = engines::Mapping::load(saved(content, "mapping.toml"));
  std::ignore = read.to_toml();
  const Type type = Type::tensor(DType::kFloat32, Shape{1, 3, 2, 2});
  engines::from_stored(Tensor::zeros(DType::kInt8, {12}), read.form_of("x", type), type);
}

void calibration(const Bytes& content) {
  const auto table = quantize::Table::open(saved(content, "table.json"), small_model());
  for (const auto method : {quantize::Method::kPercentile, quantize::Method::kEntropy, quantize::Method::kMse})
    for (const auto& [name, histogram] : table.tensors) std::ignore = histogram.range(method, true, 99);
}

void state(const Bytes& content) {
  conform::Report report{.cells = {{.op = "Relu", .type = DType::kFloat32}}};
  conform::load_state(report, "", saved(content, "state.json"));
}

// The first line is the header that gives the JSON's size.
void request(const Bytes& content) {
  const size_t end = std::min(content.view().find('\n'), content.size());
  const io::Inference read = io::read_inference(content.part(content.view().substr(std::min(end + 1, content.size()))),
                                                content.view().substr(0, end), "inputs");
  for (const bool is_binary : {false, true})
    io::write_inference("", "outputs", read.tensors, std::vector(read.tensors.size(), is_binary));
}

void message(const Bytes& content) {
  wire::Channel channel(Descriptor(::open(saved(content, "stream").c_str(), O_RDONLY)),
                        Descriptor(::open("/dev/null", O_WRONLY)));
  try {
    const wire::Message received = channel.receive().message;
    for (const wire::TensorView& tensor : received.tensors()) wire::unpack_strings(tensor.data);
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the worker's code has no Error
  }
}

Parser of_text(const std::function<void(const std::string&)>& parse) {
  return [parse](const Bytes& content) { parse(std::string(content.view())); };
}

std::map<std::string, std::vector<Parser>> all_targets() {
  return {
      {"model", {binary_model}},
      {"text", {text_model}},
      {"lint", {lint_model}},
      {"arrays", {npy, io::decode_npz}},
      {"tensors",
       {io::decode_safetensors, [](const Bytes& content) { io::decode_polygraphy(content, true); },
        value_file(false, false), value_file(true, false), value_file(false, true), value_file(true, true)}},
      {"images", {image, [](const Bytes& content) { io::load_mask(saved(content, "mask.png")); }}},
      {"sounds", {io::decode_wav}},
      {"configs",
       {labels, texts, yolo_labels, coco_labels, preprocessor, mapping,
        [](const Bytes& content) { engines::load_profile(saved(content, "profile.toml")); },
        [](const Bytes& content) { const io::Accepted accepted({saved(content, "accepted.toml")}); }}},
      {"reports",
       {calibration, state, [](const Bytes& content) { const bench::Baseline baseline(saved(content, "bench.json")); },
        [](const Bytes& content) { view::Page().add_report(saved(content, "report.json")); }}},
      {"requests", {request, message}},
      {"words",
       {of_text([](const std::string& word) { inputs::apply_shapes(*small_model().graph, {word}); }),
        of_text([](const std::string& word) { inputs::parse_ranges(*small_model().graph, {word}); }),
        of_text(engines::Spec::parse), of_text(net::Url::parse), of_text(net::checked_token),
        of_text([](const std::string& word) {
          require(net::percent_decoded(net::percent_encoded(net::percent_decoded(word))) == net::percent_decoded(word));
        }),
        of_text([](const std::string& word) { require(!printable(decode_text(word)).contains('\x1b')); }),
        of_text([](const std::string& xml) {
          require(xml.contains("assay/") || !engines::openvino::tap_ir(xml, {"x", "y"}).content.contains("assay/-"));
        })}},
  };
}

std::vector<Parser>& chosen() {
  static std::vector<Parser> parsers;
  return parsers;
}

}  // namespace
}  // namespace assay

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter): libFuzzer calls these
extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  assay::set_thread_count(1);
  for (auto& [name, parsers] : assay::all_targets()) {
    if (std::ranges::contains(std::span(*argv, *argc), "--target=" + name)) assay::chosen() = std::move(parsers);
  }
  if (!assay::chosen().empty()) return 0;
  for (const auto& [name, parsers] : assay::all_targets()) std::puts(("--target=" + name).c_str());
  std::fflush(stdout);
  std::_Exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::vector<assay::Parser>& parsers = assay::chosen();
  const size_t first = parsers.size() > 1 ? 1 : 0;
  if (size < first) return -1;
  try {
    parsers[first == 0 ? 0 : data[0] % parsers.size()](
        assay::Bytes({reinterpret_cast<const char*>(data) + first, size - first}, nullptr));
  } catch (const assay::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is the right answer
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)
