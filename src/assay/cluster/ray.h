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

// It runs in a copy of those parts of this machine's tree that it needs, so that paths are spelt as they are here.
struct Job {
  std::vector<std::string> arguments;
  std::vector<Path> files;  // to send
  Path results;             // a folder to bring back

  // Each of these gives its argument as the job must spell it.
  std::string send(const Path& path);        // a file or a folder
  std::string send_model(const Path& path);  // with its data files
  // Sends the user's own files that the options name. An engine's installation is the node's.
  std::string send_engine(const std::string& spec_string);
  std::string bring_back(const Path& folder);
};

struct Done {
  int status = 0;
  std::string output, complaint;
  std::map<Path, std::string> files;  // under the job's `results`

  // What it printed with --json. Throws the error that it ended with.
  [[nodiscard]] io::Json report() const;

  // Writes what was in the folder `there` to one here, whole or not at all.
  void write_folder(const Path& there, const Path& here) const;
};

// In the order of the jobs. One whose node is lost is run again.
std::vector<Done> run_on_ray(const Options& options, std::span<const Job> jobs, const std::string& activity);

}  // namespace assay::cluster
