#include "assay/compare/picture.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "assay/compare/picture_fit.h"
#include "assay/inputs/preprocessor.h"
#include "assay/inputs/raw.h"
#include "assay/io/image_file.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/rearrange.h"
#include "assay/tensor/statistics.h"

namespace assay::compare {
namespace {

using inputs::ImageAxes, inputs::ImageRecipe, inputs::Preprocessing;

constexpr double kLargestMisfit = 0.03;
constexpr double kSameLevel = 2.5;  // of 255: how far two normalisations may part at black or at white
constexpr double kSamePlace = 1.6;  // in the input's pixels, since libraries round differently

struct Normalization {
  inputs::Range range;
  std::string mean, deviation;
  std::string name;
};

std::vector<Normalization> usual_normalizations() {
  return {{{0, 1}},
          {{0, 255}},
          {{-1, 1}},
          {{-128, 127}},
          {{-0.5, 0.5}},
          {{0, 1}, "0.485,0.456,0.406", "0.229,0.224,0.225", "ImageNet's"},
          {{0, 1}, "0.406,0.456,0.485", "0.225,0.224,0.229", "ImageNet's, reversed"},
          {{0, 1}, "0.48145466,0.4578275,0.40821073", "0.26862954,0.26130258,0.27577711", "CLIP's"},
          {{0, 255}, "0.485,0.456,0.406", "0.229,0.224,0.225", "ImageNet's, without the division by 255"},
          {{0, 255}, "103.939,116.779,123.68", "", "Caffe's"},
          {{0, 255}, "123.68,116.779,103.939", "", "Caffe's, reversed"}};
}

// In levels: the most by which the recipe's black or white is off the fit's.
double gap_between(const PictureFit& fit, const ImageRecipe& recipe) {
  double gap = 0;
  for (int64_t c = 0; c < std::ssize(fit.gain); ++c) {
    for (const double level : {0.0, 255.0})
      gap = std::max(gap, std::abs(((recipe.value_of(level, c) - fit.offset[c]) / fit.gain[c]) - level));
  }
  return gap;
}

std::string list_text(const std::vector<double>& numbers, int digits) {
  std::vector<std::string> parts;
  for (const double number : numbers) parts.push_back(text("{:.{}g}", number + 0.0, digits));
  return std::ranges::count(parts, parts[0]) == std::ssize(parts) ? parts[0] : join(parts, ",");
}

Normalization normalization_of(const PictureFit& fit) {
  const int64_t channels = std::ssize(fit.gain);
  const Type type = Type::tensor(DType::kFloat32, Shape{channels, 8, 8});
  std::optional<Normalization> best;
  double least = kSameLevel;
  for (const Normalization& usual : usual_normalizations()) {
    if (channels == 1 && !usual.mean.empty()) continue;
    const double gap =
        gap_between(fit, ImageRecipe(type, usual.range, {.mean = usual.mean, .deviation = usual.deviation}));
    if (gap < least) std::tie(best, least) = std::tuple(usual, gap);
  }
  if (best) return *best;
  // A negative gain, as of white ink on black, is spelt as a negative deviation.
  const double white = std::ranges::min(fit.gain) > 0.3 ? 255 : 1;
  std::vector<double> mean;
  std::vector<double> deviation;
  for (const auto [gain, offset] : std::views::zip(fit.gain, fit.offset)) {
    deviation.push_back(white / 255 / gain);
    mean.push_back(-offset * deviation.back());
  }
  return {{0, white}, list_text(mean, 3), list_text(deviation, 3)};
}

std::string values_text(const inputs::Range& range, const std::string& mean, const std::string& deviation) {
  return text("from {:g} to {:g}{}{}", range.low, range.high, mean.empty() ? "" : ", less " + mean,
              deviation.empty() ? "" : ", divided by " + deviation);
}

std::string resize_text(const std::string& resize) {
  if (resize.empty()) return "scaled to cover the input, and cropped at the centre";
  if (resize == "stretch") return "stretched to the input";
  if (resize == "letterbox") return "letterboxed at the centre";
  if (resize == "letterbox-corner") return "letterboxed at the top left";
  return text("{} to {}, and cropped at the centre", resize.contains('x') ? "stretched" : "scaled by its shorter side",
              resize);
}

const Value* image_input_of(const Model& model) {
  const std::vector<const Value*> required = model.graph->required_inputs();
  const auto found =
      std::ranges::find_if(required, [](const Value* input) { return ImageAxes::of(input->type).has_value(); });
  if (found != required.end()) return *found;
  if (!required.empty()) bad_input("the model takes no image: its inputs are {}", inputs::list_inputs(*model.graph));
  return nullptr;
}

Tensor tensor_in(const Path& file, const Value* input, const Type& type) {
  if (!io::is_tensor_file(file)) {
    if (input == nullptr) bad_input("{} is a raw file, whose shape only --model can tell", file.string());
    return inputs::read_raw(file, input->name, type);
  }
  const io::TensorSet tensors = io::load_tensors(file).at(0);
  const auto named = std::ranges::find(tensors, input != nullptr ? input->name : "", &NamedTensor::name);
  if (named != tensors.end()) return named->tensor;
  if (tensors.size() != 1)
    bad_input("{} holds {}; give the image's alone", file.string(), counted(std::ssize(tensors), "tensor"));
  return tensors[0].tensor;
}

// The tensor's first image as float64[height,width,channels], if its memory is in that order.
Tensor as_image(const Tensor& tensor, const ImageAxes& axes, bool channels_last) {
  std::vector<double> values(axes.height * axes.width * axes.channels);
  read(tensor, 0, values);
  if (channels_last) return tensor_of(DType::kFloat64, {axes.height, axes.width, axes.channels}, values);
  return transpose(tensor_of(DType::kFloat64, {axes.channels, axes.height, axes.width}, values), Dims{1, 2, 0});
}

struct Orientation {
  const char* name;
  bool transposes, flips_rows, flips_columns;
};
constexpr std::array<Orientation, 8> kOrientations{{{"upright", false, false, false},
                                                    {"mirrored", false, false, true},
                                                    {"flipped from top to bottom", false, true, false},
                                                    {"turned by 180 degrees", false, true, true},
                                                    {"turned clockwise", true, false, true},
                                                    {"turned anticlockwise", true, true, false},
                                                    {"transposed", true, false, false},
                                                    {"transposed and turned by 180 degrees", true, true, true}}};

Tensor oriented(Tensor pixels, const Orientation& orientation) {
  if (orientation.transposes) pixels = transpose(pixels, Dims{1, 0, 2});
  for (const auto& [axis, flips] : {std::pair(0, orientation.flips_rows), {1, orientation.flips_columns}}) {
    if (flips)
      pixels = take_along(
          pixels, axis, Dims(std::from_range, std::views::iota(int64_t{0}, pixels.dims()[axis]) | std::views::reverse));
  }
  return pixels;
}

class PictureComparer {
 public:
  PictureComparer(const Options& options, const Model& model)
      : options_(options),
        model_(model),
        input_(image_input_of(model)),
        pixels_(io::load_image(options.a)),
        report_{.a = options.a, .b = options.b} {}

  Report run() {
    read_tensor();
    if (find_fit()) {
      describe();
      compare_with_options();
    } else {
      add("no way of preparing the picture that assay knows gives this tensor",
          "check that the tensor is of this picture, and saved as the model gets it; a crop off the centre is not "
          "found");
    }
    io::Accepted accepted(options_.accepted);
    accepted.apply(report_.findings);
    report_.findings.append_range(accepted.finish());
    const bool has_gaps = std::ranges::contains(report_.findings, Severity::kWarning, &Finding::severity);
    report_.verdict = has_gaps ? Verdict::kIncomplete : Verdict::kOk;
    if (has_errors(report_.findings)) report_.verdict = Verdict::kWrong;
    return report_;
  }

 private:
  void read_tensor() {
    if (input_ != nullptr) type_ = inputs::apply_shapes(*model_.graph, options_.inputs.shapes).at(input_->name);
    tensor_ = tensor_in(options_.b, input_, type_);
    const std::optional<ImageAxes> wanted = ImageAxes::of(type_);
    const int64_t size = wanted ? wanted->height * wanted->width * wanted->channels : 0;
    std::optional<ImageAxes> own = ImageAxes::of(
        Type::of(tensor_.rank() == 2 ? tensor_.reshaped({1, tensor_.dims()[0], tensor_.dims()[1]}) : tensor_));
    if (tensor_.rank() <= 2 && size > 0 && tensor_.size() == size) own = wanted;
    if (!own || !is_numeric(tensor_.dtype()) || tensor_.size() == 0)
      bad_input("{} is {}, which is not an image", options_.b.string(), tensor_.type_text());
    if (!is_all_finite(tensor_)) bad_input("{} holds NaN or infinity", options_.b.string());
    axes_ = *own;
    wants_channels_last_ = wanted.value_or(axes_).channels_last;
    if (!wanted) return;
    const auto differs = [](int64_t side, int64_t given) { return side > 0 && side != given; };
    if (differs(wanted->height, axes_.height) || differs(wanted->width, axes_.width) ||
        wanted->channels != axes_.channels)
      add(text("the tensor is {}, and the model takes {}", tensor_.type_text(), type_.to_text()),
          "resize the picture to the model's size");
  }

  bool find_fit() {
    for (const Orientation& orientation : kOrientations) {
      const Tensor pixels = oriented(pixels_, orientation);
      for (const bool channels_last : {axes_.channels_last, !axes_.channels_last}) {
        const PictureFit fit = fit_picture(pixels, as_image(tensor_, axes_, channels_last));
        if (fit.misfit >= fit_.misfit) continue;
        fit_ = fit;
        found_.orientation = orientation.name;
        found_.channels_last = axes_.channels == 1 ? wants_channels_last_ : channels_last;
        if (fit.misfit < kLargestMisfit / 10) return true;
      }
    }
    return fit_.misfit < kLargestMisfit;
  }

  void describe() {
    const Normalization values = normalization_of(fit_);
    made_ = {{.resize = fit_.resize, .mean = values.mean, .deviation = values.deviation, .is_bgr = fit_.is_bgr},
             values.range};
    std::vector<double> levels;
    for (const auto [value, gain, offset] : std::views::zip(fit_.margin, fit_.gain, fit_.offset))
      levels.push_back((value - offset) / gain);
    margin_ = levels;
    for (double& level : levels) level = std::abs(level) < 1.5 ? 0 : std::round(level);
    if (!levels.empty() && fit_.resize.starts_with("letterbox")) {
      const auto [low, high] = std::ranges::minmax(levels);
      made_.image.pad = high - low <= 1 ? text("{}", levels[levels.size() / 2]) : list_text(levels, 3);
    }
    const inputs::ImageFrame& frame = fit_.frame;
    const bool has_proportions =
        std::abs((frame.height * static_cast<double>(frame.picture_width) / static_cast<double>(frame.picture_height)) -
                 frame.width) < kSamePlace;
    is_resize_known_ = fit_.resize != "stretch" || !has_proportions;
    found_.resize = fit_.resize;
    found_.pad = made_.image.pad;
    found_.order = fit_.is_bgr ? "bgr" : "rgb";
    if (!fit_.is_order_known) found_.order = axes_.channels == 1 ? "grey" : "unknown";
    found_.range = {values.range.low, values.range.high};
    found_.mean = values.mean;
    found_.deviation = values.deviation;
    found_.flags = inputs::flags_text(made_);
    found_.lines = {
        "size:     " + (!is_resize_known_
                            ? "scaled; a picture of other proportions tells a stretch from a crop or a letterbox"
                            : resize_text(fit_.resize) + (found_.pad.empty() ? "" : ", on a margin of " + found_.pad)),
        "channels: " + (found_.order == "unknown" ? "the picture has too little colour to tell RGB from BGR"
                                                  : uppercase(found_.order)),
        text("layout:   channels {}{}", found_.channels_last ? "last" : "first",
             found_.orientation == "upright" ? "" : ", " + found_.orientation),
        "values:   " + values_text(values.range, values.mean, values.deviation) +
            (values.name.empty() ? "" : " (" + values.name + ")"),
        "flags:    " + (found_.flags.empty() ? "none, since these are the defaults" : found_.flags)};
    report_.preprocessing = found_;
  }

  void compare_with_options() {
    if (found_.orientation != "upright")
      add("the picture is " + found_.orientation + " in the tensor",
          "a camera's picture must be turned as its EXIF data says, and OpenGL's rows start at the bottom");
    if (found_.channels_last != wants_channels_last_)
      add(text("the tensor has its channels {}, and the model takes them {}", found_.channels_last ? "last" : "first",
               wants_channels_last_ ? "last" : "first"),
          "transpose the pixels; a reshape only changes how they are counted");
    std::optional<inputs::Range> range;
    if (input_ != nullptr) {
      const auto ranges = inputs::parse_ranges(*model_.graph, options_.inputs.ranges);
      if (ranges.contains(input_->name)) range = ranges.at(input_->name);
    } else if (!options_.inputs.ranges.empty()) {
      bad_input("--range needs --model");
    }
    const Type type = Type::tensor(input_ != nullptr ? type_.dtype : tensor_.dtype(),
                                   Shape{axes_.channels, axes_.height, axes_.width});
    Preprocessing asked =
        inputs::preprocessing_for(model_, input_ != nullptr ? type_ : type, options_.inputs.image, range);
    if (asked.source.empty() && !asked.image.is_given() && !asked.range) return;
    report_.expectation = asked.source.empty() ? "the flags" : asked.source;
    asked.image.crop.clear();
    if (asked.image.keeps_proportions) asked.image.resize = "stretch";
    compare_with(asked, ImageRecipe(type, asked.range, asked.image));
  }

  void compare_with(const Preprocessing& asked, const ImageRecipe& recipe) {
    const auto differs = [&](const std::string& got, const std::string& wanted, const std::string& help) {
      add(text("{}, and by {} {}", got, report_.expectation, wanted), help);
    };
    const inputs::ImageFrame& got = fit_.frame;
    const inputs::ImageFrame wanted = recipe.frame_for(got.picture_height, got.picture_width);
    const double shift = std::max({std::abs(got.top - wanted.top), std::abs(got.left - wanted.left),
                                   std::abs(got.height - wanted.height), std::abs(got.width - wanted.width)});
    if (shift > kSamePlace) {
      differs("the picture was " + resize_text(fit_.resize), "it is " + resize_text(asked.image.resize),
              "objects then have other sizes or places than in training");
    } else if (std::ranges::any_of(std::views::iota(int64_t{0}, std::ssize(margin_)), [&](int64_t c) {
                 return std::abs(margin_[c] - recipe.margin_level(c)) > kSameLevel;
               })) {
      differs("the letterbox's margin is " + found_.pad, text("it is {:g}", recipe.margin_level(0)),
              "fill the margin before the values are normalised");
    }
    if (fit_.is_order_known && fit_.is_bgr != asked.image.is_bgr)
      differs(fit_.is_bgr ? "the channels are BGR" : "the channels are RGB",
              fit_.is_bgr ? "they are RGB" : "they are BGR", "OpenCV reads BGR, and most other libraries RGB");
    if (found_.order == "unknown") add_gap("the order of the channels", "compare a picture with strong colours");
    if (!is_resize_known_ && shift <= kSamePlace)
      add_gap("a stretch from a crop or a letterbox", "compare a picture with other proportions than the input's");
    if (gap_between(fit_, recipe) > kSameLevel) {
      const inputs::Range usual{0, is_float(tensor_.dtype()) ? 1.0 : 255.0};
      differs("the values are " + values_text(made_.range.value_or(usual), made_.image.mean, made_.image.deviation),
              "they are " + values_text(asked.range.value_or(usual), asked.image.mean, asked.image.deviation),
              "scale and normalise as in training");
    }
  }

  void add_gap(const std::string& what, const std::string& help) {
    report_.findings.push_back({.rule = Rule::kPreprocessingNotJudged,
                                .severity = Severity::kWarning,
                                .message = "this picture cannot tell " + what,
                                .help = help});
  }

  void add(const std::string& message, const std::string& help) {
    report_.findings.push_back({.rule = Rule::kDifferentPreprocessing, .message = message, .help = help});
  }

  const Options& options_;
  const Model& model_;
  const Value* input_;  // null without a model
  Tensor pixels_, tensor_;
  Type type_;
  ImageAxes axes_;  // the tensor's
  bool wants_channels_last_ = false, is_resize_known_ = true;
  PictureFit fit_;
  std::vector<double> margin_;  // in levels
  Preprocessing made_;
  Report::Preprocessing found_;
  Report report_;
};

}  // namespace

Report compare_with_picture(const Options& options, const Model& model) {
  return PictureComparer(options, model).run();
}

}  // namespace assay::compare
