#include <gmock/gmock.h>

#include <ranges>

#include "assay/base/random.h"
#include "assay/bench/machine.h"
#include "assay/bench/row.h"

namespace assay::bench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Ten rounds whose times scatter by 4% about this one.
Row row_of(double seconds, Random& random) {
  Row row{{std::make_shared<Workload>()}};
  for (int i = 0; i < 10; ++i) row.rounds.push_back({{seconds * std::exp(0.04 * random.normal())}, 1});
  return row;
}

TEST(Bench, APercentileIsATimeThatOccurred) {
  const std::vector<double> times(std::from_range, std::views::iota(1, 201));
  EXPECT_EQ(percentile(times, 0.5), 100);
  EXPECT_EQ(percentile(times, 0.99), 198);
  EXPECT_EQ(percentile(times, 1), 200);
  EXPECT_EQ(percentile(std::span(times).first(1), 0.5), 1);
}

TEST(Bench, NoiseIsATieAndATrueDifferenceIsNot) {
  Random random(0);
  int false_wins = 0;
  int true_wins = 0;
  for (int i = 0; i < 500; ++i) {
    false_wins += is_significantly_worse(row_of(1, random), row_of(1, random), Metric::kP50) ? 1 : 0;
    true_wins += is_significantly_worse(row_of(1.15, random), row_of(1, random), Metric::kP50) ? 1 : 0;
  }
  EXPECT_LE(false_wins, 5);
  EXPECT_GE(true_wins, 495);
}

TEST(Bench, ARowThatIsWrongOrUnjudgedDoesNotWin) {
  Random random(0);
  std::array rows{row_of(1, random), row_of(2, random), row_of(3, random), row_of(3, random), row_of(9, random)};
  rows[0].findings.emplace_back();
  rows[1].check = Check::kIncomplete;
  rows[2].check = Check::kOk;
  rank(std::vector(std::from_range, rows | std::views::transform([](Row& row) { return &row; })), Metric::kP50);
  EXPECT_THAT(std::vector(std::from_range, rows | std::views::transform(&Row::ranking)),
              ElementsAre(Ranking::kUnranked, Ranking::kUnranked, Ranking::kTie, Ranking::kTie, Ranking::kSlower));
}

Machine machine_with(std::map<std::string, std::string> files) {
  return machine_of([&](const std::vector<std::string>& paths) {
    return std::vector(std::from_range,
                       paths | std::views::transform([&](const std::string& path) { return files[path]; }));
  });
}

TEST(Machine, ABoardInAContainerIsDescribedAndWarnedOf) {
  std::map<std::string, std::string> files{
      {"/proc/cpuinfo", "processor\t: 0\nFeatures\t: fp asimd asimddp\nCPU part\t: 0xd05\n"},
      {"/proc/self/status", "Cpus_allowed_list:\t0-1,4-5\n"},
      {"/proc/meminfo", "MemTotal:  8000000 kB\n"},
      {"/proc/self/cgroup", "0::/pods/one\n"},
      {"/sys/fs/cgroup/pods/one/cpu.max", "max 100000\n"},
      {"/sys/fs/cgroup/pods/cpu.max", "150000 100000\n"},
      {"/sys/fs/cgroup/pods/one/memory.max", "1000000000\n"},
      {"/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "schedutil\n"}};
  for (const int core : {0, 1, 4, 5})
    files[std::format("/sys/devices/system/cpu/cpu{}/cpu_capacity", core)] = core < 4 ? "414\n" : "1024\n";
  const Machine machine = machine_with(files);
  EXPECT_THAT(machine.features, ElementsAre("asimd", "asimddp"));
  EXPECT_TRUE(machine.has_vnni);
  EXPECT_EQ(machine.memory_limit, 1e9);
  EXPECT_EQ(machine.usable_cores(), 2);
  EXPECT_THAT(std::vector(std::from_range, warnings_on(machine) | std::views::transform(&Finding::message)),
              testing::IsSupersetOf(
                  {HasSubstr("schedutil"), HasSubstr("2 of the 4 cores are little"), HasSubstr("may use 1.5 cores")}));
}

TEST(Machine, OneThatTellsNothingHasOneCore) { EXPECT_EQ(machine_with({}).usable_cores(), 1); }

}  // namespace
}  // namespace assay::bench
