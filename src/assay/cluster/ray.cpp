#include "assay/cluster/ray.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <nlohmann/json.hpp>

#include "assay/base/files.h"
#include "assay/base/process.h"
#include "assay/base/progress.h"
#include "assay/base/version.h"
#include "assay/engines/hosting.h"

namespace assay::cluster {
namespace {

using io::Json;

Json plan_of(const Options& options, std::span<const Job> jobs) {
  if (options.address.empty()) bad_input("--ray-resource needs --ray");
  Json plan{{"address", options.address},
            {"version", version()},
            {"program", (install_prefix() / "bin/assay").string()},
            {"resources", {{"CPU", 1}}},
            {"jobs", Json::array()}};
  for (const std::string& resource : options.resources) {
    const size_t sign = resource.find('=');
    const double amount = parse_number(sign == std::string::npos ? "1" : resource.substr(sign + 1)).value_or(-1);
    if (sign == 0 || !(amount >= 0 && amount < 1e15)) bad_input("--ray-resource is NAME=AMOUNT, not \"{}\"", resource);
    plan["resources"][resource.substr(0, sign)] = amount;
  }
  for (const Job& job : jobs)
    plan["jobs"].push_back({{"arguments", job.arguments}, {"files", job.files}, {"results", job.results}});
  return plan;
}

// The Python that talks to Ray. It reads the plan, answers with a line of JSON and the files' bytes for each job, and
// ends when the socket closes.
class Driver {
 public:
  explicit Driver(const Json& plan) : log_(::memfd_create("assay-log", MFD_CLOEXEC)) {
    engines::Spec nothing;
    std::vector<std::string> command = engines::python_host(nothing, {"ray"}).command;
    command.back() = Path(command.back()).replace_filename("assay_ray.py");
    const Descriptor input(::memfd_create("assay-plan", MFD_CLOEXEC));
    std::array ends{-1, -1};
    ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    answers_.reset(::fdopen(ends[0], "r"));
    const Descriptor theirs(ends[1]);
    const bool is_set =
        answers_ && write_fully(input.get(), 0, plan.dump(-1, ' ', true, Json::error_handler_t::replace));
    pid_ = is_set ? spawn(command, {input.get(), log_.get(), log_.get(), theirs.get()}).value_or(0) : 0;
    if (pid_ == 0) throw Error(Cause::kUnavailable, text("cannot start {}: {}", command[0], last_system_error()));
  }

  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  ~Driver() {
    answers_.reset();
    ::waitpid(pid_, nullptr, 0);
  }

  Json next() {
    std::string line;
    while (!line.ends_with('\n')) line += read(1);
    Json json = Json::parse(line);
    if (json.contains("error")) throw Error(Cause::kUnavailable, json["error"], json.at("help"));
    return json;
  }

  std::string read(size_t size) {
    std::string bytes(size, '\0');
    if (std::fread(bytes.data(), 1, size, answers_.get()) == size) return bytes;
    const Bytes log = Bytes::map(text("/proc/self/fd/{}", log_.get()));
    const std::string_view printed = trim(log.view());
    throw Error(Cause::kUnavailable, text("Ray's driver ended: {}", printed.substr(printed.rfind('\n') + 1)),
                "see that the cluster is up, with `ray status`");
  }

 private:
  Descriptor log_;
  std::unique_ptr<FILE, int (*)(FILE*)> answers_{nullptr, std::fclose};
  pid_t pid_ = 0;
};

}  // namespace

std::vector<JobResult> run_on_ray(const Options& options, std::span<const Job> jobs, const std::string& activity) {
  Driver driver(plan_of(options, jobs));
  std::vector<JobResult> all(jobs.size());
  Progress progress(activity + " on Ray", std::ssize(jobs));
  for (size_t left = jobs.size(); left > 0;) {
    const Json answer = driver.next();
    if (answer.contains("note")) {
      std::fputs(text("note: {}\n", printable(answer["note"].get<std::string>())).c_str(), stderr);
      continue;
    }
    JobResult& done = all.at(answer.at("job")) = {answer.at("status"), answer.at("output"), answer.at("complaint")};
    for (const Json& file : answer.at("files")) done.files[file.at("path")] = driver.read(file.at("size"));
    progress.advance();
    --left;
  }
  return all;
}

}  // namespace assay::cluster
