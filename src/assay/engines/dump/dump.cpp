#include "assay/engines/dump/dump.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <ranges>
#include <set>

#include "assay/base/call_files.h"
#include "assay/base/files.h"
#include "assay/engines/profiles.h"
#include "assay/interp/inference.h"
#include "assay/io/raw_file.h"
#include "assay/io/tensor_file.h"
#include "assay/ir/cut_out.h"
#include "assay/tensor/elements.h"
#include "assay/tensor/float_format.h"

namespace assay::engines {
namespace {

// A name as it survives becoming a file's: "/layer1/conv.0:0" is "layer1_conv_0_0".
std::string loosely(std::string_view name) {
  std::string loose;
  for (const char c : name) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(c)) != 0 || static_cast<unsigned char>(c) > 127;
    if (is_plain || (!loose.empty() && loose.back() != '_')) loose += is_plain ? c : '_';
  }
  if (loose.ends_with('_')) loose.pop_back();
  return loose;
}

using Names = std::map<std::string, std::vector<std::string>>;

// bfloat16 is the coarsest float that a device keeps its inputs in, and float16 the first to underflow.
bool could_be_stored_as(const Tensor& given, const Recorded& saved) {
  if (!is_numeric(given.dtype()) || !is_numeric(saved.tensor.dtype())) return given == saved.tensor;
  if (given.dims() != saved.tensor.dims()) return false;
  const double unit = is_float(given.dtype()) ? 2 * format_of(DType::kBfloat16).unit_roundoff() : 0;
  const double tiny = format_of(DType::kFloat16).smallest_normal();
  for (int64_t i = 0; i < given.size(); ++i) {
    double x = number_at(given, i);
    if (saved.grid) x = std::min(std::max(x, number_at(saved.grid->low, i)), number_at(saved.grid->high, i));
    const double room = (unit * std::abs(x)) + (saved.grid ? number_at(saved.grid->step, i) : tiny);
    const double y = number_at(saved.tensor, i);
    if (std::abs(x - y) > room || std::isnan(x) != std::isnan(y)) return false;
  }
  return true;
}

class DumpSession : public Session {
 public:
  DumpSession(Dump& dump, Model model) : dump_(dump), model_(std::move(model)) {}

  std::vector<Tensor> run(const TensorMap& feeds) override {
    dump_.match(model_, feeds);
    const interp::Inference inference(model_, interp::types_of(feeds));
    std::vector<Tensor> outputs;
    for (const Value* output : model_.graph->outputs) {
      outputs.push_back(dump_.read(output->name, inference.type_of(*output)).tensor);
      if (!outputs.back()) bad_input("{} does not hold the output \"{}\"", dump_.path().string(), output->name);
    }
    return outputs;
  }

  [[nodiscard]] std::vector<Finding> findings() const override {
    const std::optional<Finding>& unused = dump_.unused();
    return unused ? std::vector{*unused} : std::vector<Finding>();
  }

 private:
  Dump& dump_;
  Model model_;
};

}  // namespace

Dump::Dump(Spec spec) : path_(spec.take("path")) {
  has_declared_precision_ = std::ranges::any_of(std::array{"precision", "accumulator", "ftz"},
                                                [&](const char* key) { return spec.options.contains(key); });
  info_ = {.name = spec.name, .title = "dump", .library = path_, .profile = take_precision(spec)};
  Path mapping = spec.take("mapping");
  const std::string usage =
      "write it as dump:path=PATH, with mapping, profile, precision, accumulator or ftz as needed";
  spec.require_all_taken(usage);
  if (path_.empty()) throw Error(Cause::kBadInput, "the engine dump needs the path of the saved tensors", usage);
  if (mapping.empty()) mapping = own_mapping(path_);
  if (!mapping.empty()) mapping_ = Mapping::load(mapping);
  list_entries();
}

void Dump::list_entries() {
  if (!is_folder(path_)) {
    const std::vector<io::TensorSet> sets = io::load_results(path_);
    if (sets.size() != 1) bad_input("{} holds {} runs, and a dump is of one", path_.string(), sets.size());
    for (const auto& [name, tensor] : sets[0]) entries_[name.empty() ? path_.stem().string() : name].tensor = tensor;
    return;
  }
  for (const Path& file : list_folder(path_)) {
    if (!io::is_raw_file(file) && ending_of(file) != ".npy" && ending_of(file) != ".pb") continue;
    note_input(file);
    // Of a raw file and one that knows its shape, the second is the safer.
    Entry& entry = entries_[file.stem()];
    if (entry.file.empty() || io::is_raw_file(entry.file)) entry.file = file;
  }
}

std::string Dump::entry_for(const std::string& file, const std::string& name) {
  std::error_code ignored;
  if (is_folder(path_) && std::filesystem::is_regular_file(path_ / file, ignored)) {
    const auto listed = entries_.find(Path(file).stem());
    if (listed != entries_.end() && listed->second.file == path_ / file) return listed->first;
    note_input(entries_[file].file = path_ / file);
  }
  if (entries_.contains(file)) return file;
  throw Error(Cause::kBadInput,
              text(R"({} has no "{}", where the mapping puts the tensor "{}")", path_.string(), file, name),
              text("it holds {}", abridge(entries_ | std::views::keys | std::ranges::to<std::vector>())));
}

void Dump::match_names(const Model& model) {
  matches_.clear();
  std::vector<const Value*> values;
  std::set<std::string> constants;
  for (const auto& value : model.graph->values()) {
    if (is_constant(*value)) constants.insert(loosely(value->name));
    if (!is_constant(*value)) values.push_back(value.get());
  }
  std::vector<std::string> names;
  for (const Value* value : values) names.push_back(value->name);
  const std::set known(std::from_range, names);
  std::set<std::string> used;
  for (const auto& [name, form] : mapping_.tensors) {
    if (!known.contains(name) && !constants.contains(loosely(name))) {
      throw Error(
          Cause::kBadInput, text("the mapping has the tensor \"{}\", and the model does not", name),
          text("the name after [tensors. is the model's, such as {}; the dump's goes in `file`", abridge(names, 3)));
    }
    if (form.file.empty()) continue;
    const std::string entry = entry_for(form.file, name);
    used.insert(entry);
    if (known.contains(name)) matches_[name] = entry;
  }

  // By the tensor's name, then loosely, and then by its node's. A name counts only if it is unique on both sides.
  const auto match_by = [&](const auto& spelling, const auto& name_of_value) {
    Names ours;
    Names theirs;
    for (const Value* value : values) {
      if (!matches_.contains(value->name)) ours[spelling(name_of_value(*value))].push_back(value->name);
    }
    for (const std::string& entry : entries_ | std::views::keys) {
      if (!used.contains(entry)) theirs[spelling(entry)].push_back(entry);
    }
    for (const auto& [key, each] : ours) {
      if (!key.empty() && each.size() == 1 && theirs[key].size() == 1) used.insert(matches_[each[0]] = theirs[key][0]);
    }
  };
  const auto own_name = [](const Value& value) { return value.name; };
  match_by(std::identity(), own_name);
  match_by(loosely, own_name);
  match_by(loosely, [](const Value& value) { return value.producer() != nullptr ? value.producer()->name : ""; });

  unnamed_.clear();
  for (const std::string& entry : entries_ | std::views::keys) {
    if (!used.contains(entry) && !constants.contains(loosely(entry))) unnamed_.push_back(entry);
  }
}

bool Dump::is_raw(const std::string& name) const { return io::is_raw_file(entries_.at(matches_.at(name)).file); }

Tensor Dump::read_stored(const std::string& name, DType raw) const {
  const auto match = matches_.find(name);
  return match != matches_.end() ? stored_in(match->second, raw) : Tensor();
}

Tensor Dump::stored_in(const std::string& entry, DType raw) const {
  const auto& [file, tensor] = entries_.at(entry);
  if (tensor) return tensor;
  if (!io::is_raw_file(file)) return io::load_tensors(file).at(0).at(0).tensor;
  if (!is_numeric(raw)) bad_input("a raw file holds numbers, so give {} a dtype in a mapping file", file.string());
  const Bytes bytes = Bytes::map(file);
  const DType dtype = bytes.size() * 8 % bits_of(raw) == 0 ? raw : DType::kUint8;
  return {dtype, {static_cast<int64_t>(bytes.size() * 8 / bits_of(dtype))}, bytes};
}

Recorded Dump::read(const std::string& name, const Type& type) const {
  if (!matches_.contains(name) || (!type.is_tensor() && type.kind != Type::Kind::kUnknown)) return {};
  return within(text("the tensor \"{}\" of the dump", name), [&] {
    const StorageLayout form = mapping_.form_of(name, type);
    return from_stored(read_stored(name, form.dtype != DType::kUndefined ? form.dtype : type.dtype), form, type);
  });
}

std::vector<Finding> Dump::other_inputs_than(const TensorMap& feeds) const {
  std::vector<Finding> findings;
  for (const auto& [name, given] : feeds) {
    const Recorded saved = read(name, Type::of(given));
    if (!saved.tensor || could_be_stored_as(given, saved)) continue;
    findings.push_back(
        {.rule = Rule::kInputDiffers,
         .tensor = name,
         .message = text("the dump's input \"{}\" is not the one that was given", name),
         .help = "the outputs are the dump's, whatever --inputs says; `assay verify` shows the difference"});
  }
  return findings;
}

std::unique_ptr<Session> Dump::load(const Model& model) { return std::make_unique<DumpSession>(*this, model); }

}  // namespace assay::engines
