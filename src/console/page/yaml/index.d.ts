// The build installs the library itself here.
export * from "../../node_modules/yaml/dist/index.js";
