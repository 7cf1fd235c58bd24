#include "apps/gpuproc/command.hpp"
#include "apps/gpuproc/console.hpp"
#include "job/picture.hpp"

namespace gpuproc {

int run_plot(Arguments& arguments, const Words& words) {
  std::string file;
  std::string png;
  PlotOptions options;
  bool overwrite = false;
  ConsoleOptions console;
  arguments.word("FILE", file, "An output of gpuproc, in any format");
  arguments.word("OUT.png", png, "The picture");
  OptionTable& table = arguments.table();
  declare_plot_options(table, options);
  table.flag("overwrite", overwrite, "Replace an existing OUT.png");
  console.declare_json(table);
  console.declare_quiet(table);
  if (!arguments.parse(words)) return 0;

  console.set_log_level();
  plot_file(file, options, png, overwrite);
  const Json report = Json::Object{{"status", "ok"}, {"input", file}, {"output", png}};
  if (console.json) print_line(report.text());
  return 0;
}

}  // namespace gpuproc
