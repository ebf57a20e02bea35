#include "assay/io/npz.h"

#include <zip.h>

#include <array>

#include "assay/base/error.h"
#include "assay/io/npy.h"

namespace assay::io {
namespace {

using ZipSource = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

constexpr std::string_view kEnding = ".npy";
// Deflate cannot compress by more than this ratio, so a member that claims more is damaged.
constexpr size_t kMaxDeflateRatio = 1032;
constexpr size_t kMaxUnpackedGrowth = size_t{8} << 30;
// 1 January 1980. With one date for all members, the same tensors give the same file.
constexpr uint16_t kDosEpochDate = (1 << 5) | 1;

[[noreturn]] void archive_is_damaged(std::string_view why) {
  throw Error(Cause::kBadInput, text("this .npz archive is damaged or cut off ({})", why), "save or copy it again");
}

ZipSource zip_source_of(std::string_view bytes) {
  ZipSource source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const ZipSource& source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> guard(&error, zip_error_fini);
  Archive archive(zip_open_from_source(source.get(), flags, &error), zip_discard);
  if (!archive) archive_is_damaged(zip_error_strerror(&error));
  zip_source_keep(source.get());  // The archive now holds a reference too.
  return archive;
}

Bytes extract(zip_t* archive, const zip_stat_t& member) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) archive_is_damaged(zip_strerror(archive));
  Tensor bytes = Tensor::uninitialized(DType::kUint8, {static_cast<int64_t>(member.size)});
  // Reading past the end checks the checksum.
  char beyond = 0;
  if (zip_fread(file.get(), bytes.mutable_data<char>(), member.size) != bytes.size() ||
      zip_fread(file.get(), &beyond, 1) != 0) {
    archive_is_damaged(zip_file_strerror(file.get()));
  }
  return bytes.bytes();
}

}  // namespace

std::vector<NamedTensor> decode_npz(const Bytes& content) {
  const Archive archive = open_archive(zip_source_of(content.view()), ZIP_RDONLY);
  const int64_t count = zip_get_num_entries(archive.get(), 0);
  std::vector<zip_stat_t> members;
  size_t unpacked = 0;
  for (int64_t i = 0; i < count; ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), i, ZIP_FL_ENC_RAW, &member) != 0) archive_is_damaged(zip_strerror(archive.get()));
    const std::string_view name = member.name;
    if (!name.ends_with(kEnding) || name.starts_with("__MACOSX/")) continue;
    if (member.size / kMaxDeflateRatio > content.size()) archive_is_damaged("a member claims an impossible size");
    unpacked += member.size;
    if (unpacked > content.size() + kMaxUnpackedGrowth) {
      throw Error(Cause::kBadInput,
                  text("unpacking it would add more than the limit of {} GiB", kMaxUnpackedGrowth >> 30),
                  "save it with np.savez, which does not compress, or as a folder of smaller files");
    }
    members.push_back(member);
  }
  std::vector<NamedTensor> tensors;
  for (const zip_stat_t& member : members) {
    std::string name = member.name;
    name.resize(name.size() - kEnding.size());
    tensors.push_back({name, within(text("\"{}\"", name), [&] { return decode_npy(extract(archive.get(), member)); })});
  }
  if (tensors.empty() && count > 0) {
    throw Error(Cause::kBadInput, "this archive holds no NumPy arrays", "save tensors with np.savez(path, **arrays)");
  }
  return tensors;
}

void write_npz(std::span<const NamedTensor> tensors, AtomicFile& file) {
  const ZipSource whole = zip_source_of({});
  Archive archive = open_archive(whole, ZIP_CREATE | ZIP_TRUNCATE);
  const auto check = [&](int64_t status) {
    if (status < 0) unsupported("cannot make the archive: {}", zip_strerror(archive.get()));
    return status;
  };
  check(zip_set_archive_flag(archive.get(), ZIP_AFL_CREATE_OR_KEEP_FILE_FOR_EMPTY_ARCHIVE, 1));
  std::vector<std::string> members(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) {
    members[i] = encode_npy(tensors[i].tensor).flatten();
    ZipSource member = zip_source_of(members[i]);
    const std::string name = tensors[i].name + std::string(kEnding);
    const int64_t index = check(zip_file_add(archive.get(), name.c_str(), member.get(), ZIP_FL_OVERWRITE));
    std::ignore = member.release();
    check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0));
    check(zip_file_set_dostime(archive.get(), index, 0, kDosEpochDate, 0));
  }
  check(zip_close(archive.get()));
  std::ignore = archive.release();

  if (zip_source_open(whole.get()) != 0) throw std::bad_alloc();
  std::array<char, 65536> buffer{};
  for (int64_t count = 0; (count = zip_source_read(whole.get(), buffer.data(), buffer.size())) > 0;) {
    file.write({buffer.data(), static_cast<size_t>(count)});
  }
}

}  // namespace assay::io
