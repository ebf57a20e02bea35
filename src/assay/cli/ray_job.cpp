#include "assay/cli/ray_job.h"

#include "assay/base/files.h"
#include "assay/cli/completion.h"

namespace assay::cli {
namespace {

// Has the job send the files that the value names, and gives the value as the task must spell it.
std::string sent_with(cluster::Job& job, const Argument& argument, const std::string& value) {
  if (argument.role == Role::kModel) return job.send_model(value);
  if (argument.role == Role::kEngine) return job.send_engine(value);
  if (value == "none" && !is_there(value)) return value;  // This word turns a file off.
  return names_files(argument) ? job.send(value) : value;
}

}  // namespace

cluster::Job job_of(const std::string& command, std::span<const Argument> arguments) {
  cluster::Job job{{command}};
  for (const Argument& argument : arguments) {
    // Reports are written here, from what the tasks answer.
    if (argument.role == Role::kReport || argument.role == Role::kCluster) continue;
    const std::vector<std::string> flags = flags_of(argument);
    const auto add = [&](const std::string& value) {
      if (!flags.empty()) job.arguments.push_back(flags.back());
      job.arguments.push_back(value);
    };
    if (const auto* is_set = std::get_if<bool*>(&argument.target)) {
      if (**is_set) job.arguments.push_back(flags.back());
      continue;
    }
    for (const std::string& value : values_of(argument)) {
      // An empty folder for results is sent too, since it means that none are written.
      if (argument.role == Role::kResult) {
        add(job.bring_back(value));
      } else if (!value.empty()) {
        add(sent_with(job, argument, value));
      }
    }
  }
  return job;
}

}  // namespace assay::cli
