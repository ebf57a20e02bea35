#include "assay/io/image_file.h"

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

// Of four channels, the colour is what `mix` makes of each of the first three and the last.
template <class Mix>
Tensor to_rgb(const Tensor& four, const Mix& mix) {
  Tensor image = blank_image(four.dims()[0], four.dims()[1], 3);
  const auto* from = four.data<uint8_t>();
  auto* to = image.mutable_data<uint8_t>();
  for (int64_t i = 0; i < image.size(); ++i) to[i] = mix(from[(i / 3 * 4) + (i % 3)], from[(i / 3 * 4) + 3]);
  return image;
}

Tensor decode_png(std::string_view file) {
  // The library would convert the pixels to sRGB. Pillow and OpenCV, which models are trained with, leave them.
  const std::string content = without_colour_space(file);
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> guard(&png, png_image_free);
  const auto check = [&](int done) {
    if (done == 0) bad_input("the PNG image is damaged: {}", static_cast<const char*>(png.message));
  };
  check(png_image_begin_read_from_memory(&png, content.data(), content.size()));
  // Transparency is dropped, as by Pillow and OpenCV. The library would mix it with black.
  const bool has_alpha = (png.format & PNG_FORMAT_FLAG_ALPHA) != 0;
  png.format = has_alpha ? PNG_FORMAT_RGBA : PNG_FORMAT_RGB;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // as other programs take it; the default is linear light
  Tensor image = blank_image(png.height, png.width, has_alpha ? 4 : 3);
  check(png_image_finish_read(&png, nullptr, image.mutable_data<char>(), 0, nullptr));
  return has_alpha ? to_rgb(image, [](int colour, int /*alpha*/) { return colour; }) : image;
}

// Cameras and scrapers write files that draw these warnings, and whose pixels are whole. The library tells only of the
// first, so the end of the pixels is looked for too.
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
  // JPEG stores its inks inverted, so each channel times black is the colour.
  return is_cmyk ? to_rgb(image, [](int ink, int black) { return ((ink * black) + 127) / 255; }) : image;
}

}  // namespace

bool is_image_file(const Path& path) {
  return std::ranges::contains(std::array{".png", ".jpg", ".jpeg", ".jfif"}, ending_of(path));
}

Tensor load_image(const Path& path) {
  const Bytes content = Bytes::map(path);
  return within(path.string(), [&] {
    if (content.view().starts_with("\x89PNG"))
      return upright(decode_png(content.view()), orientation_of(content.view()));
    if (content.view().starts_with("\xff\xd8"))
      return upright(decode_jpeg(content.view()), orientation_of(content.view()));
    throw Error(Cause::kBadInput, "this is neither a PNG nor a JPEG image", "convert it to one of those");
  });
}

}  // namespace assay::io
