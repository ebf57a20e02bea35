#include "assay/io/image_metadata.h"

#include <algorithm>
#include <array>
#include <functional>

#include "assay/tensor/rearrange.h"

namespace assay::io {
namespace {

using namespace std::string_view_literals;

constexpr uint64_t kOrientationTag = 0x112;
constexpr size_t kPngSignature = 8;

std::string_view piece(std::string_view bytes, uint64_t first, uint64_t count) {
  return bytes.substr(std::min<uint64_t>(first, bytes.size()), count);
}

uint64_t number_in(std::string_view bytes, bool is_big_endian = true) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i)
    number = number << 8 | static_cast<unsigned char>(bytes[is_big_endian ? i : bytes.size() - 1 - i]);
  return number;
}

// A segment is 0xff, its kind, and a length that counts itself. 0xda starts the pixels.
std::string_view exif_of_jpeg(std::string_view file) {
  for (uint64_t at = 2; at + 4 <= file.size() && file[at] == '\xff' && file[at + 1] != '\xda';) {
    const uint64_t length = number_in(file.substr(at + 2, 2));
    if (file[at + 1] == '\xe1' && piece(file, at + 4, 6) == "Exif\0\0"sv) return piece(file, at + 10, length);
    at += file[at + 1] == '\xff' ? 1 : 2 + length;
  }
  return {};
}

// Visits each whole. A chunk is a length, its kind, its data and a checksum.
void for_each_chunk(std::string_view png, const std::function<void(std::string_view, std::string_view)>& visit) {
  for (std::string_view rest = piece(png, kPngSignature, png.size()); !rest.empty();) {
    const std::string_view chunk = rest.substr(0, 12 + number_in(rest.substr(0, 4)));
    visit(piece(chunk, 4, 4), chunk);
    rest.remove_prefix(chunk.size());
  }
}

std::string_view exif_of_png(std::string_view file) {
  std::string_view exif;
  for_each_chunk(file, [&](std::string_view kind, std::string_view chunk) {
    if (kind == "eXIf" && exif.empty()) exif = piece(chunk, 8, chunk.size() - 12);
  });
  return exif;
}

}  // namespace

std::string without_colour_space(std::string_view png) {
  std::string plain(png.substr(0, kPngSignature));
  for_each_chunk(png, [&](std::string_view kind, std::string_view chunk) {
    if (!std::ranges::contains(std::array{"gAMA", "cHRM", "sRGB", "iCCP", "cICP"}, kind)) plain += chunk;
  });
  return plain;
}

// EXIF is a TIFF header, which points to a count of entries. Each has 12 bytes: a tag, a type, a count and a value.
int orientation_of(std::string_view file) {
  const std::string_view exif = file.starts_with('\xff') ? exif_of_jpeg(file) : exif_of_png(file);
  const auto number = [&](uint64_t at, uint64_t width) {
    return number_in(piece(exif, at, width), exif.starts_with("MM"));
  };
  const uint64_t table = number(4, 4);
  for (uint64_t i = 0; i < number(table, 2); ++i) {
    const uint64_t entry = table + 2 + (12 * i);
    if (number(entry, 2) != kOrientationTag) continue;
    const uint64_t value = number(entry + 8, number(entry + 2, 2) == 4 ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

Tensor upright(const Tensor& image, int orientation) {
  if (orientation == 1) return image;
  const int64_t height = image.dims()[0];
  const int64_t width = image.dims()[1];
  const int64_t channels = image.dims()[2];
  const bool swaps_axes = orientation >= 5;
  const bool flips_rows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool flips_columns = orientation == 2 || orientation == 3 || orientation >= 7;
  const int64_t down = (flips_rows ? -width : width) * channels;
  const int64_t across = flips_columns ? -channels : channels;
  const int64_t corner = ((flips_rows ? (height - 1) * width : 0) + (flips_columns ? width - 1 : 0)) * channels;
  if (swaps_axes) return strided_copy(image, {width, height, channels}, Dims{across, down, 1}, corner);
  return strided_copy(image, image.dims(), Dims{down, across, 1}, corner);
}

}  // namespace assay::io
