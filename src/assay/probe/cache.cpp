#include "assay/probe/cache.h"

#include <unistd.h>

#include <chrono>
#include <cstdlib>

#include "assay/base/call_files.h"
#include "assay/base/files.h"
#include "assay/engines/profile_file.h"

namespace assay::probe {
namespace {

// A driver may be updated without any trace in the key.
constexpr std::chrono::days kLifetime{7};

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Empty if the user has no such folder.
Path file_for(const std::string& key) {
  Path folder = variable("XDG_CACHE_HOME");
  if (folder.empty() && variable("HOME").empty()) return {};
  if (folder.empty()) folder = Path(variable("HOME")) / ".cache";
  return folder / "assay/profiles" / text("{:016x}.toml", std::hash<std::string>()(key));
}

// The text, and if it names a file, when that was written.
std::string with_state_of_file(const std::string& value) {
  std::error_code missing;
  for (const std::string& path : {value, value.substr(0, value.rfind(':'))}) {
    if (!std::filesystem::is_regular_file(path, missing)) continue;
    return text("{} {} {}", value, std::filesystem::absolute(path).string(),
                std::filesystem::last_write_time(path, missing).time_since_epoch().count());
  }
  return value;
}

}  // namespace

std::string cache_key(const engines::Spec& spec, const engines::Info& engine) {
  std::array<char, 256> machine{};
  ::gethostname(machine.data(), machine.size() - 1);
  std::vector<std::string> lines{machine.data(), spec.name,       engine.title,   engine.version,
                                 engine.device,  engine.hardware, engine.settings};
  for (const std::string& file : {std::string("/proc/self/exe"), engine.library, engine.plugin})
    lines.push_back(with_state_of_file(file));
  for (const auto& [name, value] : spec.options) {
    if (name != "threads") lines.push_back(text("{}={}", name, with_state_of_file(value)));
  }
  for (const char* name : {"VK_ICD_FILENAMES", "VK_DRIVER_FILES", "CUDA_VISIBLE_DEVICES", "NVIDIA_TF32_OVERRIDE"})
    lines.push_back(with_state_of_file(variable(name)));
  return printable(join(lines, "; "));
}

std::optional<Cached> find_cached(const std::string& key, const Profile& presumed) {
  const Path file = file_for(key);
  std::error_code missing;
  const auto written = std::filesystem::last_write_time(file, missing);
  if (missing || std::filesystem::file_time_type::clock::now() - written > kLifetime) return std::nullopt;
  try {
    const Peek peek;
    Cached entry{.measured = {.presumed = presumed, .file = file}};
    io::Config settings = io::Config::load(Path(file).replace_extension(".settings"), 1);
    if (settings.string("measured_on") != key) return std::nullopt;
    for (auto& [departure, table] : settings.named_tables("departures"))
      entry.measured.turned_off_by[departure] = table.string("turned_off_by").value_or("");
    io::Config profile = io::Config::load(file, engines::kProfileFormat);
    entry.profile = engines::read_profile(profile, "measured");
    return entry;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void keep_in_cache(const std::string& key, Cached& entry) {
  const Path file = file_for(key);
  std::string settings = text("format = 1\nmeasured_on = {}\n", io::quoted(key));
  for (const auto& [departure, option] : entry.measured.turned_off_by)
    settings += text("[departures.{}]\nturned_off_by = {}\n", io::quoted(departure), io::quoted(option));
  std::error_code unwritable;
  std::filesystem::create_directories(file.parent_path(), unwritable);
  if (unwritable) return;
  try {
    write_file(Path(file).replace_extension(".settings"), settings);
    write_file(file, engines::in_toml(entry.profile));
    entry.measured.file = file;
  } catch (const Error&) {
    return;
  }
}

}  // namespace assay::probe
