// Runs Perfetto's trace processor, as its web UI bundles it, from standard input to standard
// output. Usage: node trace_processor.js FOLDER < requests > replies

const fs = require("fs");
const path = require("path");
const vm = require("vm");

const folder = process.argv[2];

// The bundle expects to be a web worker, and fetches its WebAssembly from beside itself.
globalThis.self = globalThis;
globalThis.location = {
    href : ""
};
globalThis.importScripts = () => {};
globalThis.XMLHttpRequest = class
{
    open(method, name)
    {
        this.response = fs.readFileSync(path.join(folder, name));
    }
    send()
    {
    }
};
vm.runInThisContext(fs.readFileSync(path.join(folder, "engine_bundle.js"), "utf8"));

const port = {
    postMessage : (reply) => process.stdout.write(reply)
};
setTimeout(() => {
    globalThis.onmessage({data : port});
    port.onmessage({data : fs.readFileSync(0)});
});
