#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "assay/base/text.h"
#include "worker/engines/openvino/openvino.h"

namespace assay::engines::openvino {
namespace {

// Commas separate the names, and a comma within a name follows a backslash.
std::vector<std::string> names_of_port(pugi::xml_node port) {
  std::vector<std::string> names;
  for (const std::string& part : split(port.attribute("names").value(), ',')) {
    if (names.empty() || !names.back().ends_with('\\')) {
      names.push_back(part);
    } else {
      names.back().back() = ',';
      names.back() += part;
    }
  }
  return names;
}

void add_result(pugi::xml_node net, pugi::xml_node port, uint64_t id) {
  pugi::xml_node result = net.child("layers").append_child("layer");
  result.append_attribute("id") = id;
  result.append_attribute("name") = text("assay/{}", id);
  result.append_attribute("type") = "Result";
  result.append_attribute("version") = "opset1";
  result.append_child("input").append_child("port").append_attribute("id") = 0;

  pugi::xml_node edge = net.child("edges").append_child("edge");
  edge.append_attribute("from-layer") = port.parent().parent().attribute("id").value();
  edge.append_attribute("from-port") = port.attribute("id").value();
  edge.append_attribute("to-layer") = id;
  edge.append_attribute("to-port") = 0;
}

}  // namespace

TappedFile tap_ir(std::string_view xml, const std::set<std::string>& names) {
  pugi::xml_document document;
  if (!document.load_buffer(xml.data(), xml.size())) return {std::string(xml), {}};
  const pugi::xml_node net = document.child("net");
  uint64_t last_id = 0;
  for (const pugi::xml_node layer : net.child("layers"))
    last_id = std::max<uint64_t>(last_id, layer.attribute("id").as_ullong());

  TappedFile tapped;
  for (const pugi::xpath_node& port : net.select_nodes("layers/layer/output/port")) {
    for (std::string& name : names_of_port(port.node())) {
      if (!names.contains(name)) continue;
      add_result(net, port.node(), ++last_id);
      tapped.names.push_back(std::move(name));
    }
  }
  std::ostringstream out;
  document.save(out, "", pugi::format_raw);
  tapped.content = std::move(out).str();
  return tapped;
}

}  // namespace assay::engines::openvino
