#include "assay/io/image_file.h"

#include <absl/strings/escaping.h>
#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <array>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/io/image_metadata.h"

namespace assay::io {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 28;
constexpr int kMostScans = 500;  // of a progressive JPEG, each of which passes over the whole image

Tensor blank_image(int64_t height, int64_t width, int64_t channels) {
  if (height * width > kMostPixels) bad_input("the image has {}x{} pixels, over the limit of 2^28", width, height);
  return Tensor::zeros(DType::kUint8, {height, width, channels});
}

// JPEG stores its inks inverted, so each channel times black is the colour.
Tensor rgb_of_cmyk(const Tensor& inks) {
  Tensor image = blank_image(inks.dims()[0], inks.dims()[1], 3);
  const auto* from = inks.data<uint8_t>();
  auto* to = image.mutable_data<uint8_t>();
  for (int64_t i = 0; i < image.size(); ++i)
    to[i] = ((from[(i / 3 * 4) + (i % 3)] * from[(i / 3 * 4) + 3]) + 127) / 255;
  return image;
}

struct PngReader {
  explicit PngReader(std::string_view file) : rest(file) {
    if (info == nullptr) throw std::bad_alloc();
    png_set_read_fn(png, &rest, read);
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png, &info, nullptr); }

  static void fail(png_structp /*png*/, const char* message) { bad_input("the PNG image is damaged: {}", message); }

  static void read(png_structp png, png_bytep to, size_t size) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (size > rest.size()) png_error(png, "it is cut off");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), size));
  }

  std::string_view rest;
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, fail, [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(png);
};

// Gamma, colour profiles and transparency are ignored, as by Pillow and OpenCV, which models are trained with.
Tensor decode_png(std::string_view file) {
  PngReader reader(file);
  png_read_info(reader.png, reader.info);
  png_set_expand(reader.png);
  png_set_scale_16(reader.png);
  png_set_gray_to_rgb(reader.png);
  png_set_strip_alpha(reader.png);
  Tensor image =
      blank_image(png_get_image_height(reader.png, reader.info), png_get_image_width(reader.png, reader.info), 3);
  std::vector<png_bytep> rows;
  for (int64_t at = 0; at < image.size(); at += 3 * image.dims()[1])
    rows.push_back(image.mutable_data<png_byte>() + at);
  png_read_image(reader.png, rows.data());
  try {
    png_read_end(reader.png, reader.info);  // The EXIF chunk may follow the pixels.
  } catch (const Error&) {                  // NOLINT(bugprone-empty-catch): damage past the pixels does not spoil them
  }
  png_uint_32 size = 0;
  png_bytep tags = nullptr;
  if (png_get_eXIf_1(reader.png, reader.info, &size, &tags) == 0) return image;
  return upright(image, std::string("Exif\0\0", 6).append(tags, tags + size));
}

// Cameras and scrapers write files that cause these warnings although their pixels are intact. libjpeg reports only the
// first warning, so the end-of-image marker is checked too.
bool is_harmless(std::string_view warning, std::string_view content) {
  constexpr std::array kHarmless{"extraneous bytes", "JFIF revision", "Invalid SOS parameters",
                                 "Adobe color transform"};
  return std::ranges::any_of(kHarmless, [&](const char* words) { return warning.contains(words); }) &&
         content.find("\xff\xd9", content.rfind("\xff\xda")) != std::string_view::npos;
}

Tensor decode_jpeg(std::string_view content) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> jpeg(tj3Init(TJINIT_DECOMPRESS), tj3Destroy);
  const auto check = [&](int status) {
    if (status == 0) return;
    const bool is_warning = tj3GetErrorCode(jpeg.get()) == TJERR_WARNING;
    const std::string complaint = tj3GetErrorStr(jpeg.get());
    if (!is_warning || !is_harmless(complaint, content)) bad_input("the JPEG image is damaged: {}", complaint);
  };
  check(tj3Set(jpeg.get(), TJPARAM_SCANLIMIT, kMostScans));
  const auto* bytes = reinterpret_cast<const unsigned char*>(content.data());
  check(tj3DecompressHeader(jpeg.get(), bytes, content.size()));
  const int space = tj3Get(jpeg.get(), TJPARAM_COLORSPACE);
  const bool is_cmyk = space == TJCS_CMYK || space == TJCS_YCCK;
  Tensor image =
      blank_image(tj3Get(jpeg.get(), TJPARAM_JPEGHEIGHT), tj3Get(jpeg.get(), TJPARAM_JPEGWIDTH), is_cmyk ? 4 : 3);
  check(tj3Decompress8(jpeg.get(), bytes, content.size(), image.mutable_data<unsigned char>(), 0,
                       is_cmyk ? TJPF_CMYK : TJPF_RGB));
  return upright(is_cmyk ? rgb_of_cmyk(image) : image, content);
}

}  // namespace

bool is_image_file(const Path& path) {
  return std::ranges::contains(std::array{".png", ".jpg", ".jpeg", ".jfif"}, ending_of(path));
}

Tensor load_mask(const Path& path) {
  const Bytes content = Bytes::map(path);
  return within(path.string(), [&] {
    PngReader reader(content.view());
    png_read_info(reader.png, reader.info);
    png_set_packing(reader.png);
    png_set_strip_alpha(reader.png);
    png_set_interlace_handling(reader.png);
    png_read_update_info(reader.png, reader.info);
    const int64_t channels = png_get_channels(reader.png, reader.info);
    const int64_t depth = png_get_bit_depth(reader.png, reader.info) / 8;
    Tensor bytes = blank_image(png_get_image_height(reader.png, reader.info),
                               png_get_image_width(reader.png, reader.info), channels * depth);
    std::vector<png_bytep> rows;
    for (int64_t at = 0; at < bytes.size(); at += channels * depth * bytes.dims()[1])
      rows.push_back(bytes.mutable_data<png_byte>() + at);
    png_read_image(reader.png, rows.data());
    Tensor mask = Tensor::uninitialized(DType::kInt32, {bytes.dims()[0], bytes.dims()[1]});
    for (int64_t i = 0; i < mask.size(); ++i) {
      const std::span pixel(bytes.data<uint8_t>() + (i * channels * depth), channels * depth);
      if (!std::ranges::equal(pixel.first(pixel.size() - depth), pixel.subspan(depth)))
        throw Error(Cause::kBadInput, "this mask is in colours",
                    "save each pixel's class as its grey level, or as its index in a palette");
      mask.mutable_data<int32_t>()[i] = depth == 2 ? (256 * pixel[0]) + pixel[1] : pixel[0];
    }
    return mask;
  });
}

std::string png_url(const Tensor& pixels) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.dims()[1]),
                  .height = static_cast<png_uint_32>(pixels.dims()[0]),
                  .format = pixels.dims()[2] == 4 ? PNG_FORMAT_RGBA : PNG_FORMAT_RGB};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size, 0, pixels.data<char>(), 0, nullptr) == 0)
    throw std::bad_alloc();
  return "data:image/png;base64," + absl::Base64Escape(file.substr(0, size));
}

Tensor load_image(const Path& path) {
  const Bytes content = Bytes::map(path);
  return within(path.string(), [&] {
    if (content.view().starts_with("\x89PNG")) return decode_png(content.view());
    if (content.view().starts_with("\xff\xd8")) return decode_jpeg(content.view());
    throw Error(Cause::kBadInput, "this is neither a PNG nor a JPEG image", "convert it to one of those");
  });
}

}  // namespace assay::io
