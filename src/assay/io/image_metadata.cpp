#include "assay/io/image_metadata.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>

#include "assay/tensor/rearrange.h"

namespace assay::io {
namespace {

// The EXIF orientation, from 1 (upright) to 8.
int orientation_in(std::string_view exif) {
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> tags(
      exif_data_new_from_data(reinterpret_cast<const unsigned char*>(exif.data()),
                              std::min<size_t>(exif.size(), INT32_MAX)),
      exif_data_unref);
  if (!tags) throw std::bad_alloc();
  const ExifEntry* entry = exif_content_get_entry(tags->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < sizeof(ExifShort)) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(tags.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

}  // namespace

Tensor upright(const Tensor& image, std::string_view exif) {
  const int orientation = orientation_in(exif);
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
