#pragma once

#include <map>

#include "assay/engines/engine.h"
#include "assay/io/finding_json.h"

// Commands of assay as tasks on a Ray cluster. Their files travel with them, so its nodes need no shared disk.
namespace assay::cluster {

struct Options {
  std::string address;                 // empty for none
  std::vector<std::string> resources;  // that a task needs: "GPU=1"
};

// One call of assay on a node. It runs in a copy of the files that it needs, laid out as they are on this machine.
struct Job {
  std::vector<std::string> arguments;
  std::vector<Path> files;  // to send
  Path results;             // a folder to bring back

  // Each of these notes what must be transferred, and returns its argument as the job's command line must have it.
  std::string send(const Path& path);        // a file or a folder
  std::string send_model(const Path& path);  // with its data files
  // Sends the user's own files that the spec's options name. The engine itself must be installed on the node.
  std::string send_engine(const std::string& spec_string);
  std::string bring_back(const Path& folder);
};

struct JobResult {
  int status = 0;
  // These are its standard output and standard error.
  std::string output, complaint;
  std::map<Path, std::string> files;  // under the job's `results`

  // What it printed with --json. Throws the error that it ended with.
  [[nodiscard]] io::Json report() const;

  // Writes the job's folder `there` to the local folder `here`, whole or not at all.
  void write_folder(const Path& there, const Path& here) const;
};

// Returns the results in the order of the jobs. A job whose node is lost is run again.
std::vector<JobResult> run_on_ray(const Options& options, std::span<const Job> jobs, const std::string& activity);

}  // namespace assay::cluster
