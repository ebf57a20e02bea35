#include "assay/inputs/preprocessor.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "assay/base/error.h"
#include "assay/base/files.h"
#include "assay/inputs/companions.h"
#include "assay/inputs/image.h"
#include "assay/io/json.h"
#include "assay/io/properties.h"

namespace assay::inputs {
namespace {

// ConvNeXt's processor crops only below this size.
constexpr int64_t kLargestCropped = 383;

std::string list_in(const io::Json& numbers) {
  std::vector<std::string> parts;
  for (const io::Json& number : numbers) parts.push_back(text("{}", number.get<double>()));
  return join(parts, ",");
}

// "224x224", from a number, a pair, or a height and a width.
std::string size_in(const io::Json& size) {
  if (size.is_object()) return text("{}x{}", size.at("height").get<int64_t>(), size.at("width").get<int64_t>());
  return text("{}x{}", size.front().get<int64_t>(), size.back().get<int64_t>());
}

void read_geometry(const io::Json& config, bool is_open, ImageOptions& image) {
  const bool crops = config.value("do_center_crop", false) && config.contains("crop_size");
  if (crops && is_open) image.crop = size_in(config["crop_size"]);
  if (!config.value("do_resize", true) || !config.contains("size")) return;
  const io::Json& size = config["size"];
  const std::string kind = config.value("image_processor_type", "");
  if (config.value("do_pad", false) &&
      (kind.starts_with("Owlv2") || (size.contains("longest_edge") && !size.contains("shortest_edge")))) {
    image.resize = "letterbox-corner";
    image.pad = "0";
    if (is_open)
      image.crop = size_in(size.contains("longest_edge") ? config.value("pad_size", size["longest_edge"]) : size);
    return;
  }
  const bool is_by_edge =
      size.is_object() ? size.contains("shortest_edge")
                       : size.is_number() && (crops || config.contains("crop_pct") || config.contains("max_size"));
  if (!is_by_edge) {
    image.resize = crops ? size_in(size) : "stretch";
    if (!crops && is_open) image.crop = size_in(size);
    return;
  }
  const auto edge = (size.is_object() ? size["shortest_edge"] : size).get<int64_t>();
  image.resize = std::to_string(edge);
  if (crops) {
    const double share = kind.starts_with("Levit") ? 0.875 : config.value("crop_pct", 1.0);
    image.resize = text("{:.0f}", std::floor(static_cast<double>(edge) / share));
    return;
  }
  if (config.contains("crop_pct")) {
    const double wider = static_cast<double>(edge) / config["crop_pct"].get<double>();
    image.resize = edge > kLargestCropped ? "stretch" : text("{:.0f}", std::floor(wider));
    if (is_open) image.crop = std::to_string(edge);
  } else if (is_open) {
    image.keeps_proportions = true;
    image.longest = size.is_object() ? size.value("longest_edge", int64_t{0}) : config.value("max_size", int64_t{0});
  } else {
    image.resize = "stretch";  // Such a processor keeps the whole picture.
  }
}

Preprocessing from_config(const Path& file, const Type& type) {
  Preprocessing stored{.source = file};
  const auto read = [&](io::Json& config) {
    for (auto each = config.begin(); each != config.end();)
      each = each->is_null() ? config.erase(each) : std::next(each);
    for (const auto& [key, value] : config.items()) {
      constexpr std::array kFollowed{
          "do_resize",       "do_center_crop",        "do_rescale",     "do_normalize",
          "do_pad",          "do_flip_channel_order", "do_convert_rgb", "do_convert_annotations",
          "do_reduce_labels"};
      if (key.starts_with("do_") && value == true && !std::ranges::contains(kFollowed, key))
        bad_input("assay cannot follow its setting {}", key);
    }
    const ImageAxes axes = ImageAxes::of(type).value_or(ImageAxes());
    read_geometry(config, axes.height == 0 && axes.width == 0, stored.image);
    stored.image.is_bicubic = config.value("resample", 0) == 3;
    stored.image.is_bgr = config.value("do_flip_channel_order", false);
    // A model that takes bytes scales them itself.
    if (!is_float(type.dtype)) return;
    const double white = config.value("do_rescale", true) ? 255 * config.value("rescale_factor", 1.0 / 255) : 255;
    const double black = config.value("rescale_offset", false) ? -1 : 0;
    stored.range = Range{black, static_cast<float>(black + white)};
    if (!config.value("do_normalize", true)) return;
    stored.image.mean = list_in(config.value("image_mean", io::Json::array()));
    io::Json deviations = config.value("image_std", io::Json::array());
    // EfficientNet's processor divides twice.
    for (io::Json& each : deviations) each = std::pow(each.get<double>(), config.value("include_top", false) ? 2 : 1);
    stored.image.deviation = list_in(deviations);
    // Any but OWL's pads with zeros after it has normalised.
    if (stored.image.pad.empty() || config.value("image_processor_type", "").starts_with("Owlv2")) return;
    io::Json levels = config.value("image_mean", io::Json::array({0}));
    for (io::Json& each : levels) each = each.get<double>() * 255 / white;
    stored.image.pad = list_in(levels);
  };
  io::read_json_file(file, "configuration of an image processor", "mend it, or give --preprocessor none", read,
                     kLargestConfig);
  return stored;
}

// "[123.7, 116.3, 103.5]" or "123.7 116.3 103.5", with commas alone.
std::string as_list(std::string numbers) {
  std::ranges::replace_if(numbers, [](char c) { return std::string_view("[](),").contains(c); }, ' ');
  std::vector<std::string> parts = split(numbers, ' ');
  std::erase(parts, "");
  return join(parts, ",");
}

// The keys of ONNX's own convention, of Ultralytics' exporter, and of OpenVINO's Model API.
Preprocessing from_metadata(const Model& model) {
  std::map<std::string, std::string> keys;
  for (const auto& [key, value] : io::properties_of(model)) keys[lowercase(key)] = lowercase(value);
  Preprocessing stored;
  ImageOptions& image = stored.image;
  image.is_bgr = keys["image.bitmappixelformat"].starts_with("bgr");
  const std::map<std::string, Range> ranges{{"nominalrange_0_255", {0, 255}},
                                            {"normalized_0_1", {0, 1}},
                                            {"normalized_1_1", {-1, 1}},
                                            {"nominalrange_16_235", {16, 235}}};
  if (const auto found = ranges.find(keys["image.nominalpixelrange"]); found != ranges.end())
    stored.range = found->second;
  if (keys["author"] == "ultralytics" && !keys["task"].empty() && keys["task"] != "classify")
    image.resize = "letterbox";

  const std::map<std::string, std::string> resizes{
      {"standard", "stretch"}, {"fit_to_window", "letterbox-corner"}, {"fit_to_window_letterbox", "letterbox"}};
  if (const auto found = resizes.find(keys["model_info resize_type"]); found != resizes.end()) {
    image.resize = found->second;
    if (image.resize != "stretch")
      image.pad = keys["model_info pad_value"].empty() ? "0" : keys["model_info pad_value"];
  }
  image.mean = as_list(keys["model_info mean_values"]);
  image.deviation = as_list(keys["model_info scale_values"]);
  if (!(image.mean + image.deviation).empty()) stored.range = Range{0, 255};
  if (image.is_given() || stored.range) stored.source = "the model's metadata";
  return stored;
}

}  // namespace

Preprocessing preprocessing_for(const Model& model, const Type& type, const ImageOptions& flags,
                                const std::optional<Range>& range) {
  if (flags.preprocessor == "none") return {flags, range};
  const Path file = flags.preprocessor.empty() ? file_beside(model.origin, kPreprocessorConfig) : flags.preprocessor;
  Preprocessing all = file.empty() ? from_metadata(model) : from_config(file, type);
  ImageOptions& image = all.image;
  if (!flags.resize.empty()) {
    image.resize = flags.resize;
    image.pad.clear();
    image.keeps_proportions = false;
  }
  if (!flags.crop.empty()) image.crop = flags.crop;
  if (!flags.pad.empty()) image.pad = flags.pad;
  image.is_bgr |= flags.is_bgr;
  // These three make one formula, so they are taken from one source.
  if (range || !flags.mean.empty() || !flags.deviation.empty()) {
    all.range = range;
    image.mean = flags.mean;
    image.deviation = flags.deviation;
  }
  return all;
}

std::string flags_text(const Preprocessing& preprocessing) {
  const ImageOptions& image = preprocessing.image;
  const std::optional<Range>& range = preprocessing.range;
  const std::string ends =
      range && (range->low != 0 || range->high != 1) ? text("{:g},{:g}", range->low, range->high) : "";
  std::vector<std::string> flags;
  for (const auto& [flag, value] : {std::pair("--resize ", image.resize),
                                    {"--crop ", image.crop},
                                    {"--pad ", image.pad},
                                    {ends.starts_with('-') ? "--range=" : "--range ", ends},
                                    {image.mean.starts_with('-') ? "--mean=" : "--mean ", image.mean},
                                    {"--std ", image.deviation}}) {
    if (!value.empty()) flags.push_back(flag + value);
  }
  if (image.is_bgr) flags.emplace_back("--bgr");
  return join(flags, " ");
}

}  // namespace assay::inputs
