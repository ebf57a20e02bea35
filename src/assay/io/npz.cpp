#include "assay/io/npz.h"

#define MINIZ_NO_ZLIB_COMPATIBLE_NAMES
#include <miniz.h>

#include <exception>

#include "assay/base/error.h"
#include "assay/io/npy.h"

namespace assay::io {
namespace {

constexpr std::string_view kEnding = ".npy";
// Deflate cannot do better, so a member that claims to is damaged.
constexpr size_t kBestCompression = 1032;

struct Zip : mz_zip_archive {
  Zip() : mz_zip_archive{} {}
  Zip(const Zip&) = delete;
  Zip& operator=(const Zip&) = delete;
  ~Zip() { mz_zip_end(this); }

  std::string_view problem() { return mz_zip_get_error_string(mz_zip_get_last_error(this)); }
};

[[noreturn]] void damaged(std::string_view why) {
  throw Error(Cause::kBadInput, text("this .npz archive is damaged or cut off ({})", why), "save or copy it again");
}

}  // namespace

std::vector<NamedTensor> decode_npz(const Bytes& content) {
  Zip zip;
  if (mz_zip_reader_init_mem(&zip, content.view().data(), content.size(), 0) == 0) damaged(zip.problem());
  std::vector<NamedTensor> tensors;
  for (mz_uint i = 0; i < mz_zip_reader_get_num_files(&zip); ++i) {
    std::string name(mz_zip_reader_get_filename(&zip, i, nullptr, 0), '\0');
    mz_zip_reader_get_filename(&zip, i, name.data(), name.size());
    if (!name.empty()) name.pop_back();
    if (!name.ends_with(kEnding) || name.starts_with("__MACOSX/")) continue;
    name.resize(name.size() - kEnding.size());

    mz_zip_archive_file_stat member;
    if (mz_zip_reader_file_stat(&zip, i, &member) == 0) damaged(zip.problem());
    if (member.m_uncomp_size / kBestCompression > content.size()) damaged("a member claims an impossible size");
    Tensor unpacked = Tensor::uninitialized(DType::kUint8, {static_cast<int64_t>(member.m_uncomp_size)});
    if (mz_zip_reader_extract_to_mem(&zip, i, unpacked.mutable_data<char>(), unpacked.size(), 0) == 0) {
      damaged(zip.problem());
    }
    tensors.push_back({name, within(text("\"{}\"", name), [&] { return decode_npy(unpacked.bytes()); })});
  }
  if (tensors.empty() && mz_zip_reader_get_num_files(&zip) > 0) {
    throw Error(Cause::kBadInput, "this archive holds no NumPy arrays", "save tensors with np.savez(path, **arrays)");
  }
  return tensors;
}

void write_npz(std::span<const NamedTensor> tensors, AtomicFile& file) {
  // An exception must not pass through miniz, which is C.
  struct Sink {
    AtomicFile& file;
    std::exception_ptr error;
  } sink{file, nullptr};
  Zip zip;
  zip.m_pIO_opaque = &sink;
  zip.m_pWrite = [](void* opaque, mz_uint64 offset, const void* data, size_t size) -> size_t {
    auto& to = *static_cast<Sink*>(opaque);
    try {
      to.file.write_at(offset, {static_cast<const char*>(data), size});
      return size;
    } catch (const Error&) {
      to.error = std::current_exception();
      return 0;
    }
  };
  const auto check = [&](mz_bool done) {
    if (sink.error) std::rethrow_exception(sink.error);
    if (done == 0) unsupported("cannot write the archive: {}", zip.problem());
  };

  check(mz_zip_writer_init_v2(&zip, 0, 0));
  for (const auto& [name, tensor] : tensors) {
    const std::string content = encode_npy(tensor).flatten();
    check(mz_zip_writer_add_mem(&zip, (name + ".npy").c_str(), content.data(), content.size(), MZ_NO_COMPRESSION));
  }
  check(mz_zip_writer_finalize_archive(&zip));
}

}  // namespace assay::io
