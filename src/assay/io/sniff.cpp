#include "assay/io/sniff.h"

#include <array>

#include "assay/base/error.h"

namespace assay::io {
namespace {

using namespace std::string_view_literals;

struct FileSignature {
  size_t offset;
  std::string_view magic;
  std::string_view kind;
  std::string_view help;
};

constexpr std::string_view kExport = "export it to ONNX first";
constexpr std::string_view kRawFile = "the download saved the page about the file; fetch the raw file";

constexpr auto kOtherFormats = std::to_array<FileSignature>({
    {0, "version https://git-lfs", "a Git LFS pointer", "run `git lfs pull`, or download the real file"},
    {0, "<!doctype html", "an HTML page", kRawFile},
    {0, "<html", "an HTML page", kRawFile},
    {0, "<?xml", "an XML file", "give the ONNX file that it was made from"},
    {0, "pk\x03\x04", "a zip archive, perhaps a PyTorch checkpoint", "unpack it, or export it with torch.onnx.export"},
    {0, "\x1f\x8b", "a gzip archive", "unpack it first"},
    {0, "\x80\x02", "a Python pickle", kExport},
    {0, "\x80\x04", "a Python pickle", kExport},
    {0, "\x80\x05", "a Python pickle", kExport},
    {0, "\x89hdf", "an HDF5 file, perhaps a Keras model", kExport},
    {0, "gguf", "a GGUF model", kExport},
    {4, "tfl3", "a TensorFlow Lite model", kExport},
    {4, "ortm", "a model in ONNX Runtime's own format", "give the ONNX file that it was made from"},
    {5, "\0\0\0{"sv, "a safetensors file", "it holds tensors but no graph"},
    {0, "\x93numpy", "a NumPy array", "tensors go after --inputs"},
    {0, "\x89png", "a PNG image", "images go after --inputs"},
    {0, "\xff\xd8\xff", "a JPEG image", "images go after --inputs"},
});

}  // namespace

void reject_other_formats(std::string_view content, std::string_view wanted) {
  if (content.empty()) throw Error(Cause::kBadInput, "the file is empty", "save, copy or download it again");
  const std::string head = lowercase(content.substr(0, 256));
  for (const auto& [offset, magic, kind, help] : kOtherFormats) {
    const std::string_view start = offset == 0 ? trim(head) : head;
    if (start.size() >= offset && start.substr(offset).starts_with(magic)) {
      throw Error(Cause::kBadInput, text("this is {}, not {}", kind, wanted), std::string(help));
    }
  }
}

}  // namespace assay::io
