// See arguments.h.
#include "arguments.h"

#include <functional>
#include <map>
#include <sstream>
#include <stdexcept>

namespace digits {

const char* const kUsage = R"(Usage: train-digits [OPTIONS]
Trains a small convolutional network. On a GPU, each step is one CUDA graph.

  --mode MODE      eager, graph, or compare to run both (default: graph on a GPU)
  --device DEVICE  cpu, cuda or cuda:N (default: cuda if there is one)
  --data DIR       MNIST's four IDX files, or "synthetic" for generated digits
                   (default: Debian's dataset-fashion-mnist, or else synthetic)
  --epochs N       in all, resumed ones included (default: 10)
  --batch-size N   (default: 64)
  --lr RATE        (default: 0.01)
  --lr-decay F     multiply the rate by F after each epoch (default: 1)
  --seed N         (default: 1)
  --save FILE      write a checkpoint after each epoch
  --resume FILE    go on from one; its settings replace the four defaults above
  --json FILE      write the results
  --export FILE    write the data for Python's torch.load, and stop
  --help
)";

namespace {

using Setter = std::function<void(const std::string& option, const std::string& text)>;

Setter into(std::string& to) {
  return [&to](const std::string&, const std::string& text) { to = text; };
}

template <class T, class To>
Setter number(To& to, T least, T most) {
  return [&to, least, most](const std::string& option, const std::string& text) {
    std::istringstream in(text);
    T value{};
    if (!(in >> value) || !in.eof() || value < least || value > most) {
      std::ostringstream why;
      why << option << " is '" << text << "', but must be a "
          << (std::is_integral_v<T> ? "whole " : "") << "number from " << least << " to " << most;
      throw std::invalid_argument(why.str());
    }
    to = value;
  };
}

}  // namespace

Arguments parse(std::span<char* const> words) {
  Arguments a;
  const std::map<std::string, Setter> setters = {
      {"--mode", into(a.mode)},
      {"--device", into(a.device)},
      {"--data", into(a.data)},
      {"--save", into(a.save)},
      {"--resume", into(a.resume)},
      {"--json", into(a.json)},
      {"--export", into(a.export_to)},
      {"--epochs", number<std::int64_t>(a.epochs, 0, 1'000'000)},
      {"--batch-size", number<std::int64_t>(a.batch_size, 1, 1'000'000'000)},
      {"--seed", number<std::int64_t>(a.seed, 0, 0xffffffff)},  // the CPU's generator has 32 bits
      {"--lr", number<double>(a.lr, 0, 1e6)},
      {"--lr-decay", number<double>(a.lr_decay, 0, 1)}};

  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i];
    if (word == "--help" || word == "-h") {
      a.help = true;
      return a;
    }
    const std::size_t equals = word.find('=');
    const std::string option = word.substr(0, equals);
    const auto setter = setters.find(option);
    if (setter == setters.end()) {
      throw std::invalid_argument("'" + option + "' is not an option; --help lists them");
    }
    std::string text;
    if (equals != std::string::npos) {
      text = word.substr(equals + 1);
    } else if (i + 1 < words.size() && !std::string(words[i + 1]).starts_with("--")) {
      text = words[++i];
    }
    if (text.empty()) throw std::invalid_argument(option + " needs a value");
    setter->second(option, text);
  }
  if (!a.mode.empty() && a.mode != "eager" && a.mode != "graph" && a.mode != "compare") {
    throw std::invalid_argument("--mode is '" + a.mode + "', but must be eager, graph or compare");
  }
  return a;
}

}  // namespace digits
