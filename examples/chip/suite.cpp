// Registers cases, runs them on the chip and writes a report: chip_suite REPORT [FAULTS]
#include <assay/testing.hpp>
#include <cstdlib>
#include <iostream>

#include "chip.h"

namespace {

void run_on_chip(unsigned faults, const assay::Sample& sample) {
  const std::string& op = sample.spec().op();
  const assay::Buffer& x = sample.input(0);
  auto* y = sample.output().as<float>();
  if (op == "Add") chip_add(faults, x.as<float>(), sample.input(1).as<float>(), sample.input(1).size(), y, x.size());
  if (op == "Sigmoid") chip_sigmoid(faults, x.as<float>(), y, x.size());
  if (op == "MatMul")
    chip_matmul(faults, x.as<float>(), sample.input(1).as<float>(), y, x.dims[0], x.dims[1], sample.output().dims[1]);
}

}  // namespace

int main(int argc, char** argv) try {
  const unsigned faults = argc > 2 ? std::strtoul(argv[2], nullptr, 0) : 0;
  assay::Suite suite("fp32");
  suite.add(assay::Case("add a bias", "Add").input({4, 33}).input({33}))
      .add(assay::Case("add subnormals", "Add").input({64}).input({64}).values("subnormal"))
      .add(assay::Case("long product", "MatMul").input({3, 1001}).input({1001, 5}))
      .add(assay::Case("sigmoid", "Sigmoid").input({256}))
      .add(assay::Case("sigmoid, loosely", "Sigmoid").input({256}).mode("loose"))
      .add(assay::Case("sigmoid, to the data sheet", "Sigmoid").input({256}, ASSAY_FLOAT32, -8, 8).tolerance(0, 1e-3));

  const auto wrong = suite.run([&](const assay::Sample& sample) { run_on_chip(faults, sample); });
  for (const assay::Verdict& verdict : wrong) std::cout << verdict.text << "\n";
  if (argc > 1) suite.write_report(argv[1]);
  return wrong.empty() ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
