# frozen_string_literal: true

module Casebook
  # Stacks, read through the debug gem's extension, the only way to reach a caller's variables.
  module Frames
    OWN = "#{File.dirname(__FILE__)}/"
    # Keep in step with `is_user_file` in ruby.rs.
    LIBRARY = %r{/lib/ruby/(\d|gems/|vendor_ruby/|site_ruby/)|/gems/[^/]+-\d[^/]*/|/bundler/gems/|/bin/(bundle|rake|rspec)\z}

    # Without a binding, the frame is known from a backtrace only.
    Frame = Struct.new(:location, :binding, :iseq, :owner, :depth, :shown_line) do
      # Ruby puts a call that has just begun, and a loop's next round, at the first statement inside.
      def line
        shown_line || location.lineno
      end

      def path
        location.absolute_path || (iseq && Frames.file_of(iseq)) || location.path
      end

      def name
        # Ruby 3.4 began to put the class in labels.
        before, _, label = location.label.rpartition(/(?<=\bin )/)
        return location.label if !owner || label.start_with?('<')

        before + Frames.qualify(owner, binding.receiver, location.base_label)
      end
    end

    @is_user = {}

    class << self
      def capture
        DEBUGGER__.capture_frames(OWN).filter_map do |info|
          next if !info.binding || !info.iseq || hidden?(info.location.path)

          Frame.new(info.location, info.binding, info.iseq, info.class, info.frame_depth)
        end
      end

      def from_backtrace(locations)
        shown = (locations || []).reject { |location| hidden?(location.path) }
        # A native method is listed at the line of its caller.
        runs = shown.chunk_while do |inner, outer|
          inner.lineno == outer.lineno && inner.path == outer.path && inner.label != outer.label
        end
        runs.map { |run| Frame.new(run.last) }
      end

      def hidden?(path)
        !path || path.start_with?(OWN, '<internal:')
      end

      def user?(path)
        @is_user.fetch(path) do
          @is_user[path] = !hidden?(path) && !path.start_with?('(') && !LIBRARY.match?(path.b)
        end
      end

      # `Cart#add` or `Cart.load`, and the bare name for a method of the top level.
      def qualify(owner, receiver, method)
        is_static = owner.singleton_class? && Module === receiver
        name = Real::NAME.bind_call(is_static ? receiver : owner)
        return method.to_s if !name || Object.equal?(owner)

        "#{name}#{is_static ? '.' : '#'}#{method}"
      end

      # Code from `eval` has a file only if it names one that exists.
      def file_of(iseq)
        iseq.absolute_path || (Real::REALPATH.call(iseq.path) if !hidden?(iseq.path) && Real::IS_FILE.call(iseq.path))
      end

      def method?(iseq)
        lines(iseq, :call).any?
      end

      # Compiled code and everything nested in it.
      def family(iseq, found = [])
        found << iseq
        iseq.each_child { |child| family(child, found) }
        found
      end

      def lines(iseq, event = :line)
        iseq.trace_points.filter_map { |line, kind| line if kind == event }
      end
    end
  end
end
