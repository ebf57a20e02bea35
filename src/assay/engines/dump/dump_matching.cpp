// The part of the engine `dump` that goes by values.
#include <algorithm>
#include <ranges>

#include "assay/engines/dump/dump.h"
#include "assay/io/raw_file.h"
#include "assay/ir/group.h"
#include "assay/numerics/quantization_noise.h"

namespace assay::engines {
namespace {

constexpr std::string_view kHowToMap =
    R"(say which tensor each is in a mapping file: [tensors."NAME"] and then file = "...")";

bool leaves_nothing_open(const StorageLayout& form, const Type& type) {
  const bool has_order = !form.layout.empty() || form.shape.has_value() || (type.shape && type.shape->size() < 2);
  return has_order && form.dtype != DType::kUndefined &&
         (is_float(form.dtype) || !is_float(type.dtype) || !form.scale.empty());
}

// An estimated scale is too rough for error bars of half a step, so it serves only where the noise of 8 bits is
// allowed.
bool are_most_in_8_bits(const Matches& matches) {
  int64_t lead = 0;
  for (const auto& [value, match] : matches.found) {
    if (value->producer() != nullptr && is_float(match.type.dtype))
      lead += bits_of(match.reading.form.dtype) == 8 ? 1 : -1;
  }
  return lead >= 0;
}

// The order of the axes, whether the saved shape hides it, and which axes are padded.
auto arrangement_of(const Match& match) {
  const StorageLayout& form = match.reading.form;
  const Dims dims = match.type.dims().value_or(Dims());
  std::vector<bool> is_padded;
  for (const auto [size, least] : std::views::zip(stored_dims(dims, form), stored_dims(dims, {.layout = form.layout})))
    is_padded.push_back(size > least);
  if (!std::ranges::contains(is_padded, true)) is_padded.clear();
  return std::tuple(form.layout, form.shape.has_value() && is_padded.empty(), is_padded);
}

// An output that alone is arranged as it is may have been transposed or given another shape by mistake. No later tensor
// would show that.
bool is_lone_arrangement(const Model& model, const Value& value, const Matches& matches) {
  const auto own = arrangement_of(matches.found.at(&value));
  return std::ranges::contains(model.graph->outputs, &value) &&
         std::ranges::count(matches.found | std::views::values, own, arrangement_of) == 1;
}

}  // namespace

// None if the mapping says all there is to say.
std::vector<Candidate> Dump::candidates_for(const Model& model, const interp::Inference& inference) const {
  const auto saved = [&](const std::string& entry, const StorageLayout& given) {
    return SavedTensor(stored_in(entry, DType::kUint8), io::is_raw_file(entries_.at(entry).file), given);
  };
  std::vector<Candidate> candidates;
  bool is_all_said = unnamed_.empty();
  for (const auto& value : model.graph->values()) {
    const auto entry = matches_.find(value->name);
    if (entry == matches_.end()) continue;
    const Type& type = inference.type_of(*value);
    const StorageLayout form = mapping_.form_of(value->name, type);
    std::ignore = read(value->name, type);  // It throws for a form that cannot be.
    is_all_said &= leaves_nothing_open(form, type);
    candidates.push_back({entry->second, saved(entry->second, form), value.get()});
  }
  for (const std::string& entry : unnamed_) {
    try {
      candidates.push_back({entry, saved(entry, mapping_.defaults)});
    } catch (const Error&) {
      continue;  // A folder may hold other files of those endings.
    }
  }
  return is_all_said ? std::vector<Candidate>() : candidates;
}

void Dump::adopt(const Model& model, const std::vector<Candidate>& candidates, const Matches& matches) {
  const bool takes_scales = !has_declared_precision_ && !has_quantizers(*model.graph) && are_most_in_8_bits(matches);
  std::map<std::string, int64_t> forms;
  int64_t renamed = 0;
  int64_t changed = 0;
  for (const auto& value : model.graph->values()) {
    const auto found = matches.found.find(value.get());
    if (found == matches.found.end()) continue;
    const auto& [index, reading, type] = found->second;
    const Candidate& candidate = candidates[index];
    const StorageLayout given = mapping_.form_of(value->name, type);
    StorageLayout form = reading.form;
    // What is left out here is suggested to the user when the tensor is judged.
    const bool is_estimated = reading.has_fitted_scale && takes_scales && bits_of(form.dtype) == 8;
    if (reading.has_fitted_scale && !is_estimated) form.scale = form.zero_point = {};
    form.is_estimated = is_estimated || given.is_estimated;
    const auto is_arranged_as_given = [&] {
      return form.layout == given.layout && form.shape == given.shape && form.align_channels == given.align_channels;
    };
    if (!is_arranged_as_given() && is_lone_arrangement(model, *value, matches)) form = {.dtype = form.dtype};
    if (form.dtype == type.dtype && given.dtype == DType::kUndefined) form.dtype = DType::kUndefined;
    const Path& file = entries_.at(candidate.name).file;
    const bool shows_type =
        given.dtype != DType::kUndefined || (!io::is_raw_file(file) && form.dtype != DType::kBfloat16);
    const bool is_as_given = is_arranged_as_given() && !is_estimated && (form.dtype == DType::kUndefined || shows_type);
    if (candidate.value != nullptr && is_as_given) continue;
    const std::string own_file = file.empty() ? candidate.name : file.filename().string();
    form.file = candidate.value != nullptr ? given.file : own_file;
    mapping_.tensors[value->name] = form;
    matches_[value->name] = candidate.name;
    std::erase(unnamed_, candidate.name);

    renamed += candidate.value == nullptr ? 1 : 0;
    changed += 1;
    form.shape =
        form.shape && count_of(*form.shape) > count_of(type.dims().value_or(Dims())) ? form.shape : std::nullopt;
    const std::string words = in_words(form, type.dtype) + (is_estimated ? " with an estimated scale" : "");
    if (!words.empty()) ++forms[words];
  }
  if (changed == 0) return;
  matched_ = {.rule = Rule::kDumpMatched,
              .severity = Severity::kNote,
              .message = renamed > 0 ? text("{} of the dump were matched by their values", counted(renamed, "tensor"))
                                     : text("the form of {} of the dump was found by their values",
                                            counted(changed, "tensor"))};
  std::vector<std::string> lines;
  for (const auto& [words, count] : forms) lines.push_back(text("{}: {}", counted(count, "tensor"), words));
  matched_->details = first_lines_of(lines);
}

void Dump::match(const Model& model, const TensorMap& feeds) {
  match_names(model);
  const interp::Inference inference(model, interp::types_of(feeds));
  const std::vector<Candidate> candidates = candidates_for(model, inference);
  const Matches matches = candidates.empty() ? Matches() : match_by_values(model, feeds, candidates);
  adopt(model, candidates, matches);
  if (matches_.empty()) {
    throw Error(Cause::kBadInput,
                text("{} holds none of the model's tensors, by name or by value: it has {}", path_.string(),
                     unnamed_.empty() ? "no .npy, .pb, .bin or .raw file" : abridge(unnamed_, 3)),
                text("check that the inputs are those of the dump; or {}", kHowToMap));
  }
  if (!unnamed_.empty()) {
    unused_ = {.rule = Rule::kDumpUnused,
               .severity = matches.doubts.empty() ? Severity::kNote : Severity::kWarning,
               .message = text("the dump has {} that could not be matched: {}", counted(std::ssize(unnamed_), "tensor"),
                               abridge(unnamed_)),
               .help = std::string(kHowToMap)};
    std::vector<std::string> lines;
    for (const auto& [index, doubt] : matches.doubts) lines.push_back(text("\"{}\" {}", candidates[index].name, doubt));
    unused_->details = first_lines_of(lines);
  }
  if (!has_declared_precision_) take_precision_of_tensors(model, inference);
}

// A few tensors in 16 bits among many in 32 say nothing of the others. They are judged as those are.
void Dump::take_precision_of_tensors(const Model& model, const interp::Inference& inference) {
  std::vector<DType> stored;
  for (const auto& value : model.graph->values()) {
    const Type& type = inference.type_of(*value);
    if (value->producer() == nullptr || type.dtype != DType::kFloat32 || !matches_.contains(value->name)) continue;
    const DType given = mapping_.form_of(value->name, type).dtype;
    stored.push_back(given != DType::kUndefined ? given : read_stored(value->name, type.dtype).dtype());
  }
  for (const DType narrow : {DType::kFloat16, DType::kBfloat16}) {
    if (!stored.empty() && 2 * std::ranges::count(stored, narrow) >= std::ssize(stored))
      info_.profile = profile_named(name_of(narrow));
  }
}

bool Dump::has_fitted_scales() const {
  return std::ranges::any_of(mapping_.tensors | std::views::values, &StorageLayout::is_estimated);
}

std::vector<std::string> first_lines_of(std::vector<std::string> lines) {
  constexpr size_t kMostLines = 4;
  if (lines.size() <= kMostLines) return lines;
  lines[kMostLines] = text("and {} more", lines.size() - kMostLines);
  lines.resize(kMostLines + 1);
  return lines;
}

bool Dump::may_be_quantized(const std::string& name) const {
  if (!matches_.contains(name)) return false;
  const StorageLayout form = mapping_.form_of(name, Type::tensor(DType::kFloat32, {}));
  const Tensor stored = read_stored(name, form.dtype != DType::kUndefined ? form.dtype : DType::kFloat32);
  return is_float(stored.dtype()) ? numerics::step_of(stored).has_value() : !form.scale.empty();
}

}  // namespace assay::engines
