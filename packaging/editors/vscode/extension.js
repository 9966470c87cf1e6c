const { LanguageClient } = require("vscode-languageclient/node");

const client = new LanguageClient(
  "stap",
  { command: "stap", args: ["--language-server"] },
  { documentSelector: [{ language: "systemtap" }] },
);

exports.activate = () => client.start();
exports.deactivate = () => client.stop();
