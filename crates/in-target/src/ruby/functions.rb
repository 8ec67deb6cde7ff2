# frozen_string_literal: true

module Casebook
  # The functions of one compiled file: each method with its blocks, each other block, and the top level.
  class Functions
    Function = Struct.new(:iseq, :path, :kind, :lines) do
      # By the class that defines it. A block has the name of the method that it was made into, if any.
      def name(trace)
        owner = trace.defined_class
        return iseq.label unless owner && trace.method_id

        receiver = trace.self
        if owner.singleton_class? && Class === receiver
          receiver = Real::ANCESTORS.bind_call(receiver).find { |one| Real::SINGLETON.bind_call(one).equal?(owner) } || receiver
        end
        Frames.qualify(owner, receiver, trace.method_id)
      end
    end

    attr_reader :top
    # By line. Of several functions on one, the innermost has it.
    attr_reader :owners
    # For `:call` and `:b_call`, the function that the event starts, by its line.
    attr_reader :starts

    def initialize(root, path)
      @path = path
      @owners = {}
      @starts = { call: {}, b_call: {} }
      @top = Function.new(root, path, :top, [])
      add(root, @top)
      @owners.sort_by(&:first).each { |line, function| function.lines << line }
    end

    def methods_at(line)
      @starts[:call].each_value.select { |function| function.iseq.first_lineno == line }
    end

    private

    def add(iseq, outer)
      points = iseq.trace_points
      line, event = points.find { |_, kind| kind == :call || (kind == :b_call && outer.kind != :call) }
      # A block that starts on the line where another does cannot be told from it.
      function = event ? (@starts[event][line] ||= Function.new(iseq, @path, event, [])) : outer
      points.each { |number, kind| @owners[number] = function if kind == :line || kind == :call }
      iseq.each_child { |child| add(child, function) }
    end
  end
end
