# The peer: GDB prints the same table with a Python loop.
set language c++
python
interpreter = gdb.parse_and_eval("*(tflite::MicroInterpreter *) $interpreter")
table = interpreter["graph_"]["subgraph_allocations_"][0]["tensors"]
for index in range(int(gdb.parse_and_eval("$tensors"))):
    tensor = table[index]
    dims = tensor["dims"].dereference()
    shape = [int(dims["data"][axis]) for axis in range(int(dims["size"]))]
    print("tensor", index, tensor["type"], shape, hex(int(tensor["data"]["data"])))
end
detach
