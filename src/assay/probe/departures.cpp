#include "assay/probe/departures.h"

#include <algorithm>

#include "assay/ir/group.h"
#include "assay/probe/studies.h"

namespace assay::probe {
namespace {

std::string format_text(const FloatFormat& format) {
  const std::map<std::string_view, std::string_view> titles{
      {"fp32", "float32"}, {"tf32", "TF32"}, {"bf16", "bfloat16"}, {"fp16", "float16"}};
  return text("{}{}", titles.at(short_name_of(format)), format.truncates ? ", rounded toward zero" : "");
}

bool is_coarser(const FloatFormat& one, const FloatFormat& other) {
  return one.unit_roundoff() > other.unit_roundoff();
}

// Makes each use of the one format in a profile the other.
void replace(Profile& profile, FloatFormat coarse, const FloatFormat& fine) {
  std::vector<FloatFormat*> formats{&profile.storage, &profile.factors};
  for (auto& [key, own] : profile.families) formats.append_range(std::array{&own.storage, &own.factors});
  for (FloatFormat* format : formats) {
    if (*format == coarse) *format = fine;
  }
}

void add_of_all_operators(const Profile& profile, const Profile& presumed, std::vector<Departure>& all) {
  const auto of_floats = [](const Node&, DType dtype) { return dtype == DType::kFloat32; };
  const auto of_halves = [profile](const Node&, DType dtype) { return profile.keeps_in_half(dtype); };
  if (is_coarser(profile.storage, presumed.storage)) {
    all.push_back({"storage", text("keeps float32 tensors in {}", format_text(profile.storage)), "", of_floats,
                   [presumed](Profile& own) { replace(own, own.storage, presumed.storage); }});
  }
  if (profile.flushes && !profile.keeps_in_half(DType::kFloat32)) {
    all.push_back({"flush.float32", "flushes subnormal float32 values to zero", "", of_floats,
                   [](Profile& own) { own.flushes = false; }});
  }
  if (profile.flushes_halves.value_or(profile.flushes && profile.keeps_in_half(DType::kFloat32))) {
    all.push_back({"flush.float16", "flushes subnormal float16 values, below 6.1e-5, to zero", "", of_halves,
                   [](Profile& own) { own.flushes_halves = false; }});
  }
  if (profile.saturates_at > 0) {
    all.push_back({"saturation", text("has no infinity in float16, and saturates at {:.0f}", profile.saturates_at), "",
                   of_halves, [](Profile& own) { own.saturates_at = 0; }});
  }
  if (profile.step_slack > 0) {
    all.push_back(
        {"requantize",
         text("requantises in fixed point and rounds twice, so it may miss the nearest step by 1/{:.0f} of a step{}",
              1 / profile.step_slack, profile.rounds_twice ? " and two units of an integer sum" : ""),
         "", [](const Node& node, DType) { return is_quantize(node) || node.op_type.starts_with("QLinear"); },
         [](Profile& own) { std::tie(own.step_slack, own.rounds_twice) = std::pair(0, false); }, false});
  }
}

void add_of_family(const Profile& profile, const Profile& presumed, const FamilyName& name, DType dtype,
                   std::vector<Departure>& all) {
  const std::pair key(name.family, dtype);
  const Arithmetic own = profile.families.contains(key) ? profile.families.at(key) : profile.usual_arithmetic();
  const auto add = [&](std::string_view side, std::string design, std::function<void(Arithmetic&)> undo) {
    all.push_back(
        {text("{}.{}.{}", side, name.key, dtype), std::move(design), std::string(name.title),
         [key](const Node& node, DType each) { return each == key.second && family_of(node.op_type) == key.first; },
         [key, undo = std::move(undo)](Profile& changed) {
           undo(changed.families.try_emplace(key, changed.usual_arithmetic()).first->second);
         }});
  };
  const FloatFormat stored = profile.storage_of(dtype);
  const bool has_factors = name.family == Family::kMatMul || name.family == Family::kConv;
  if (is_coarser(own.storage, stored) && own.storage != profile.storage) {
    add("storage", text("computes {} tensors in {}", dtype, format_text(own.storage)),
        [usual = profile.storage](Arithmetic& each) { each.storage = each.factors = usual; });
  } else if (has_factors && is_coarser(own.factors, stored) && is_coarser(own.factors, own.storage) &&
             is_coarser(own.factors, presumed.factors)) {
    add("factors", text("rounds {} factors to {}", dtype, format_text(own.factors)),
        [](Arithmetic& each) { each.factors = each.storage; });
  }
  if (is_coarser(own.accumulator, presumed.accumulator)) {
    add("accumulator", text("adds {} tensors in a 16-bit accumulator ({})", dtype, format_text(own.accumulator)),
        [wide = presumed.accumulator](Arithmetic& each) { each.accumulator = wide; });
  }
  if (own.winograd == 0) return;
  add("winograd",
      text("convolves {0} by Winograd's algorithm, in tiles of up to {1}x{1}{2}", dtype, own.winograd,
           own.has_integer_points ? " with integer points" : ""),
      [](Arithmetic& each) { std::tie(each.winograd, each.has_integer_points) = std::pair(0, false); });
  all.back().part.clear();
  all.back().is_imitated = false;
}

}  // namespace

std::vector<Departure> departures_of(const Profile& profile, const Profile& presumed) {
  std::vector<Departure> all;
  add_of_all_operators(profile, presumed, all);
  for (const DType dtype : kProbedTypes) {
    for (const FamilyName& name : kFamilies) add_of_family(profile, presumed, name, dtype, all);
  }
  for (const auto& [key, allowance] : profile.allowances) {
    const auto touches = [key](const Node& node, DType dtype) {
      return dtype == key.second && node.op_name() == key.first;
    };
    const auto undo = [key](Profile& own) { own.allowances.erase(key); };
    if (allowance.skips_quantizer) {
      all.push_back({"fusion." + key.first, "skips the quantiser between two integer kernels that it fuses", key.first,
                     touches, undo, false});
      continue;
    }
    all.push_back({text("approximation.{}.{}", key.first, key.second),
                   text("approximates {} functions", key.second == DType::kInt8 ? "quantised" : name_of(key.second)),
                   text("{} (to {:.1e})", key.first, std::max(allowance.absolute, allowance.relative)), touches, undo,
                   false});
  }
  return all;
}

std::vector<std::vector<Departure>> by_design(std::span<const Departure> departures) {
  std::vector<std::vector<Departure>> lists;
  for (const Departure& each : departures) {
    const auto same = std::ranges::find(lists, each.design, [](const auto& list) { return list[0].design; });
    (same != lists.end() ? *same : lists.emplace_back()).push_back(each);
  }
  return lists;
}

Finding warning_of(std::span<const Departure> departures, const engines::Info& engine, const engines::Spec& spec) {
  Finding finding{.rule = Rule::kMeasuredArithmetic,
                  .severity = Severity::kWarning,
                  .message = "the engine " + departures[0].design,
                  .help = "no setting of the engine was found that turns it off"};
  std::vector<std::string> parts;
  std::map<std::string, std::vector<std::string>> ended;
  for (const Departure& each : departures) {
    if (!each.part.empty()) parts.push_back(each.part);
    if (engine.measured && engine.measured->turned_off_by.contains(each.key))
      ended[engine.measured->turned_off_by.at(each.key)].push_back(each.part);
  }
  if (!parts.empty()) finding.message += ": " + alternatives(parts, " and ");
  const auto has_twin_in_floats = [&](const Departure& each) {
    const std::string twin = each.key.substr(0, each.key.rfind('.')) + ".float32";
    return !each.key.ends_with(".float16") || engine.profile.keeps_in_half(DType::kFloat32) ||
           std::ranges::contains(departures_of(engine.profile, Profile()), twin, &Departure::key);
  };
  if (std::ranges::none_of(departures, has_twin_in_floats)) finding.help += "; nodes that are kept in float32 avoid it";
  if (ended.empty()) return finding;
  const auto& [option, own_parts] = *ended.begin();
  finding.workaround = spec.with_option(option);
  finding.help = text("--engine {} turns that off{}", finding.workaround,
                      own_parts.size() < departures.size() ? " in " + alternatives(own_parts, " and ") : "");
  return finding;
}

}  // namespace assay::probe
