test:
	iverilog -g2012 $(FLAGS) -o sim rtl/gray.sv tb/tb.sv
	vvp -n sim
