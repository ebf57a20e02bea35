#include "assay/probe/probe.h"

#include <nlohmann/json.hpp>

#include "assay/cli/command.h"
#include "assay/cli/json.h"
#include "assay/cli/report_files.h"
#include "assay/cli/terminal.h"
#include "assay/engines/profile_file.h"

namespace assay::cli {
namespace {

Keys arithmetic_keys(const Arithmetic& own) {
  return {{"storage", short_name_of(own.storage), "What results are kept in"},
          {"factors", short_name_of(own.factors), "What products round their operands to"},
          {"accumulator", short_name_of(own.accumulator), "What running sums are kept in"},
          {"rounding", engines::rounding_word(own.factors), "`nearest` or `toward-zero`"}};
}

Datum arithmetic_record(const Arithmetic& own) {
  Keys keys = arithmetic_keys(own);
  keys.push_back({"winograd", only_if(own.winograd > 0, own.winograd), "The side of Winograd's output tile"});
  keys.push_back({"integer_points", only_if(own.has_integer_points, true), "Whether its transforms interpolate at ±3"});
  return record("Arithmetic", "How one family of operators computes one type.", keys);
}

Datum allowance_record(const Allowance& allowance) {
  return record(
      "Allowance", "By how much one operator may be off in one type, beyond rounding.",
      {{"absolute", allowance.absolute, "For any result"},
       {"relative", allowance.relative, "As a share of the result"},
       {"skips_quantizer", only_if(allowance.skips_quantizer, true), "Whether it may read its input unquantised"}});
}

// By name and then by type.
template <class Entries, class Name, class Declare>
Datum tables_of(const Entries& entries, const Name& name_of_key, const Declare& declare) {
  const Datum example = declare(typename Entries::mapped_type{});
  std::map<std::string, std::vector<std::pair<std::string, Datum>>> by_name;
  for (const auto& [key, value] : entries)
    by_name[name_of_key(key.first)].emplace_back(name_of(key.second), declare(value));
  std::vector<std::pair<std::string, Datum>> tables;
  for (const auto& [name, by_type] : by_name) tables.emplace_back(name, io::map_like(example, by_type));
  return io::map_like(io::map_like(example, {}), tables);
}

Datum profile_record(const Profile& profile) {
  Keys keys{{"name", profile.name, "What reports call it"}};
  keys.append_range(arithmetic_keys(profile.usual_arithmetic()));
  const auto family_key = [](Family family) { return std::string(name_of(family).key); };
  keys.append_range(
      Keys{{"flush_to_zero", profile.flushes, "Whether subnormal values become zero"},
           {"flush_float16", only_if(profile.flushes_halves.has_value(), profile.flushes_halves.value_or(false)),
            "The same for float16 alone"},
           {"saturate_at", only_if(profile.saturates_at > 0, profile.saturates_at),
            "What float16 gives in place of infinity"},
           {"requantize", engines::requantizer_word(profile), "`float`, `fixed-point` or `double-rounding`"},
           {"guard_bits", only_if(profile.step_slack > 0, profile.step_slack > 0 ? engines::guard_bits_of(profile) : 0),
            "The bits that the requantiser keeps below the step"},
           {"integer_kernels", only_if(profile.has_integer_kernels, true),
            "Whether quantised nodes are computed in integers"},
           {"families", tables_of(profile.families, family_key, arithmetic_record),
            "Those that differ from the above, by family and type"},
           {"operators", tables_of(profile.allowances, std::identity(), allowance_record),
            "The approximated functions, by operator and type"}});
  return record("Profile", "It has the keys of a [profile file](devices.md#precision-profiles).", keys);
}

Datum kernel_result_record(const probe::KernelResult& kernel) {
  return record(
      "ProbedKernel", "One kernel in one type.",
      {{"kernel", kernel.kernel, "The operator, and its form"},
       {"type", name_of(kernel.dtype), "The element type"},
       {"measured", kernel.is_measured, "Whether the engine's own device computed it"},
       {"right", kernel.is_measured && kernel.is_right, "Whether it is within the error bars of the profile"}});
}

Datum probe_report(const probe::Report& report) {
  return record("ProbeReport", "",
                {{"engine", engine_record(report.engine), "What was measured"},
                 {"spec", report.spec_string, "The engine, as it was given"},
                 {"verdict", verdict_word(report.verdict), "`wrong` if a result fits no known design"},
                 {"profile", profile_record(report.engine.profile), "What was found"},
                 {"kernels", list_of(report.kernels, kernel_result_record), "What was tried"},
                 {"findings", finding_list(report.findings), "The results that fit no design, and then each departure"},
                 {"written", report.written, "The profile's file, or empty"},
                 {"seconds", report.seconds, "How long it took"}});
}

void print_profile(const probe::Report& report) {
  Terminal out(stdout);
  const auto measured = std::ranges::count_if(report.kernels, &probe::KernelResult::is_measured);
  out.put(title_of(report.engine), Style::kBold);
  out.line(text("   {} of {} kernels measured   {:.1f} s", measured, report.kernels.size(), report.seconds)).line();
  if (measured > 0) {
    for (const std::string& line : split(engines::in_toml(report.engine.profile), '\n'))
      out.line(line.empty() ? "" : "  " + line);
    std::vector<std::string> others;
    for (const probe::KernelResult& each : report.kernels) {
      if (!each.is_measured) others.push_back(text("{} in {}", each.kernel, each.dtype));
    }
    if (!others.empty()) out.line("not computed by its device: " + abridge(others)).line();
  }
  out.print(report.findings);
  const std::string file = report.written.empty() ? "" : "; wrote " + report.written.string();
  const std::array summaries{std::pair(Verdict::kOk, std::string("ok: each measured kernel fits this profile")),
                             std::pair(Verdict::kIncomplete, std::string("incomplete: not all could be measured")),
                             std::pair(Verdict::kWrong, "wrong: " + count_errors(report.findings))};
  out.print_verdict(
      report.verdict,
      std::ranges::find(summaries, report.verdict, [](const auto& each) { return each.first; })->second + file);
}

}  // namespace

Command probe_command() {
  const auto options = std::make_shared<probe::Options>();
  Command command{
      .name = "probe",
      .summary = "Measure an engine's arithmetic, and write it as a profile",
      .examples = "assay probe --engine ort:provider=webgpu\nassay probe --engine plugin:lib=libchip.so -o chip.toml",
      .arguments = {{"--engine", "SPEC", "NAME[:key=value,...]; see `assay engines`", &options->engine, Role::kEngine},
                    {"-o,--output", "PATH", "Write the profile, for an engine's option profile=", &options->output,
                     Role::kResult}},
      .reports = [] { return std::vector{probe_report({})}; },
      .run =
          [options](const Output& output) {
            const probe::Report report = probe::probe(*options);
            output.show(probe_report(report).json(), [&] { print_profile(report); });
            return status_of(report.verdict);
          }};
  command.arguments.append_range(limit_arguments(options->limits));
  return command;
}

}  // namespace assay::cli
