#include "assay/cli/verify_many.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "assay/base/progress.h"
#include "assay/cli/table.h"
#include "assay/cli/terminal.h"
#include "assay/io/test_data.h"
#include "assay/view/page.h"

// A model's report is handled as JSON here, since that is how it comes back from a cluster.
namespace assay::cli {
namespace {

cluster::Job job_for(const verify::Options& options) {
  cluster::Job job{{"verify"}};
  const inputs::Options& inputs = options.inputs;
  for (const std::string& engine : options.engines) job.add_engine(engine);
  job.add_limits(options.limits);
  job.add_reproducers(options.reproducers);
  job.add_each("--trust", options.trusted);
  job.add("--tap-budget", std::to_string(options.tap_budget >> 20));
  if (!options.accepted.file.empty()) job.add("--accepted", job.send(options.accepted.file));
  inputs::Options copy = inputs;
  for (const Argument& argument : input_arguments(copy)) {
    const auto add = [&]<class T>(const T* value) {
      if constexpr (std::is_same_v<T, Path>) {
        if (!value->empty()) job.add(argument.names, job.send(*value));
      } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
        job.add_each(argument.names, *value);
      } else if constexpr (std::is_same_v<T, bool>) {
        if (*value) job.arguments.push_back(argument.names);
      } else if constexpr (!std::is_same_v<T, std::optional<double>>) {
        if (*value != T()) job.add(argument.names, text("{}", *value));
      }
    };
    std::visit(add, argument.target);
  }
  job.arguments.push_back(job.send_model(options.model));
  if (!options.compiled.empty()) job.arguments.push_back(job.send_model(options.compiled));
  return job;
}

Json failure_json(const Path& model, const Error& error) {
  return {{"model", model.string()}, {"runs", Json::array()}, {"error", to_json(error).at("error")}};
}

std::vector<Json> verify_here(std::span<const verify::Options> calls) {
  std::vector<Json> reports;
  Progress progress("verifying models", std::ssize(calls));
  for (const verify::Options& call : calls) {
    try {
      reports.push_back(to_json(verify::verify(call)));
    } catch (const Error& error) {
      reports.push_back(failure_json(call.model, error));
    }
    progress.advance();
  }
  return reports;
}

void bring_reproducers(Json& report, const cluster::Done& done, const Path& root) {
  TakenNames taken;
  for (Json& run : report.at("runs")) {
    for (Json& finding : run.at("findings")) {
      if (!finding.contains("reproducer")) continue;
      const Path there = finding["reproducer"];
      finding["reproducer"] = io::fresh_test_folder(root, there.filename().string(), taken);
      done.write_folder(there, finding["reproducer"]);
    }
  }
}

std::vector<Json> verify_on_ray(std::span<const verify::Options> calls, const cluster::Options& ray) {
  if (calls[0].accepted.adds_new) bad_input("findings cannot be accepted on Ray; run that model here");
  std::vector<Json> reports(calls.size());
  std::vector<cluster::Job> jobs;
  std::vector<size_t> places;
  const auto attempt = [&](size_t place, const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      if (calls.size() == 1) throw;
      reports[place] = failure_json(calls[place].model, error);
    }
  };
  for (size_t place = 0; place < calls.size(); ++place) {
    attempt(place, [&] {
      jobs.push_back(job_for(calls[place]));
      places.push_back(place);
    });
  }
  const std::vector<cluster::Done> all = cluster::run_on_ray(ray, jobs, "verifying models");
  for (const auto [place, done] : std::views::zip(places, all))
    attempt(place, [&] { bring_reproducers(reports[place] = done.report(), done, calls[place].reproducers); });
  return reports;
}

Section section_of(const std::string& model, const Json& run) {
  Section section{text("{} on {}", model, run.at("spec").get<std::string>()),
                  Verdict::kOk,
                  run.at("summary"),
                  {},
                  run.at("seconds"),
                  run.at("excused")};
  for (const Verdict verdict : {Verdict::kIncomplete, Verdict::kWrong}) {
    if (run.at("verdict") == name_of(verdict)) section.verdict = verdict;
  }
  for (const Json& finding : run.at("findings")) section.findings.push_back(io::finding_from(finding));
  return section;
}

struct Overview {
  std::vector<Section> sections;
  Table table{{"model", "engine", "verdict", "nodes judged", "seconds", ""}};
  std::map<Verdict, int64_t> models;  // by their worst
  bool has_bad_call = false;

  void add(const Json& report) {
    const std::string model = report.at("model");
    Verdict worst = report.contains("error") ? Verdict::kIncomplete : Verdict::kOk;
    if (report.contains("error")) {
      const Json& error = report["error"];
      const Finding finding{.rule = Rule::kModelNotJudged, .message = error.at("message"), .help = error.at("help")};
      sections.push_back({model, worst, "incomplete: nothing was judged", {finding}});
      table.push_back({model, "", "not run", "", "", std::string(name_of(finding.rule))});
      has_bad_call |= error.at("cause") == "bad-input" || error.at("cause") == "invalid-model";
    }
    for (const Json& run : report.at("runs")) {
      const Section& section = sections.emplace_back(section_of(model, run));
      const auto chief = std::ranges::max_element(section.findings, {}, &Finding::severity);
      const bool has_chief = chief != section.findings.end() && chief->severity != Severity::kNote;
      table.push_back({model, run.at("spec"), std::string(name_of(section.verdict)),
                       text("{} of {}", run.at("nodes_judged").get<int64_t>(), report.at("nodes").get<int64_t>()),
                       text("{:.1f}", section.seconds),
                       has_chief ? text("{} {}", chief->rule, abridge(chief->nodes, 2)) : ""});
      worst = std::max(worst, section.verdict);
    }
    ++models[worst];
  }

  void print() const {
    Terminal out(stdout);
    for (Section section : sections) {
      std::erase_if(section.findings, [](const Finding& finding) { return finding.severity == Severity::kNote; });
      if (!section.findings.empty()) out.line(section.name, Style::kBold).line().print(section.findings);
    }
    print_table(out, table);
    std::vector<std::string> counts;
    for (const auto& [verdict, count] : models | std::views::reverse)
      counts.push_back(text("{} {}", counted(count, "model"), name_of(verdict)));
    const Verdict worst = models.rbegin()->first;
    out.print_verdict(worst, text("{}: {}", name_of(worst), join(counts, ", ")));
  }
};

Json joined(std::vector<Json> reports, Verdict worst) {
  Json runs = Json::array();
  for (Json& report : reports) {
    for (Json& run : report.at("runs")) {
      run["model"] = report.at("model");
      runs.push_back(std::move(run));
    }
    // An accepted finding that one model lacks may be another's.
    for (const char* key : {"runs", "notes"}) report.erase(key);
  }
  return {{"verdict", name_of(worst)}, {"models", reports}, {"runs", runs}};
}

}  // namespace

ExitStatus verify_many(const std::vector<Path>& models, const verify::Options& options, const cluster::Options& ray,
                       const ReportFiles& files, const Output& output) {
  if (models.size() > 1 && !files.html.empty()) bad_input("--html shows one model; for several, use --markdown");
  std::vector<verify::Options> calls;
  TakenNames taken;
  for (const Path& model : models) {
    verify::Options& call = calls.emplace_back(options);
    call.model = model;
    if (models.size() > 1 && !call.reproducers.empty())
      call.reproducers /= fresh_file_name(model.stem().string(), taken);
  }
  const bool is_here = ray.address.empty() && ray.resources.empty();
  const std::vector<Json> reports = is_here ? verify_here(calls) : verify_on_ray(calls, ray);
  Overview overview;
  for (const Json& report : reports) overview.add(report);
  const Json json = reports.size() == 1 ? reports[0] : joined(reports, overview.models.rbegin()->first);
  output.show(json, [&] { overview.print(); });
  files.write("assay verify", overview.sections);
  if (!files.html.empty()) view::write_report(files.html, models, options.inputs.shapes, json);
  const ExitStatus status = status_of(overview.sections);
  return status != kFound && overview.has_bad_call ? kBadCall : status;
}

}  // namespace assay::cli
