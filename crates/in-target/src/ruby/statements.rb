# frozen_string_literal: true

module Casebook
  # Where Ruby's line events differ from the starts of statements.
  module Statements
    # Ruby has an event for the header of a loop only when the loop begins, so later rounds are seen at
    # `body`, its first line. That is nil if it has no line of its own. The header's own event stands
    # for the first round if `is_first_told`. A condition in parentheses `has_events` of its own.
    Loop = Struct.new(:body, :is_for, :is_first_told, :has_events)

    class << self
      # The code nested in `iseq` whose events at `line` are only part of a statement that began there.
      def inline(iseq, line)
        found = []
        iseq.each_child do |child|
          # An `ensure` clause is compiled twice, and only one copy runs.
          if child.label.start_with?('ensure in')
            found.concat(inline(child, line))
          elsif Frames.family(child).any? { |one| Frames.lines(one).include?(line) }
            found << child
          end
        end
        found
      end

      # Calls the block before each event of those. Ruby runs the hook that was enabled last first.
      def on_inline(children, line, &block)
        children.map { |child| TracePoint.new(:line, &block).tap { |hook| hook.enable(target: child, target_line: line) } }
      end

      def one_line_block?(iseq, line)
        iseq.label.start_with?('block ') && iseq.first_lineno == line
      end

      # The block that a `for` on this line compiles to. Any other there ends before it.
      def for_body(children)
        children.max_by { |child| child.to_a[4][:code_location].last(2) }
      end

      # The loops of a file by the line of their header. `family` is its compiled code.
      def loops(path, family)
        found = {}
        events = family.map { |iseq| Frames.lines(iseq) }
        lines = events.flatten.sort
        source = Real::BINREAD.call(path).force_encoding('UTF-8')
        texts = source.b.lines
        walk(RubyVM::AbstractSyntaxTree.parse(source)) do |node|
          head, body, tests_first = node.children
          is_for = node.type == :FOR
          next unless is_for || (%i[WHILE UNTIL].include?(node.type) && tests_first != false)

          last = body ? body.last_lineno : 0
          first = lines.find { |line| line > head.last_lineno && line <= last }
          header = head.first_lineno
          has_events = !is_for && texts[header - 1].include?('(') && events.any? { |own| own.count(header) > 1 }
          found[header] ||= Loop.new(first, is_for, !is_for && !assigns?(head), has_events) if first || !has_events
        end
        found
      rescue SyntaxError, StandardError
        {}
      end

      private

      def assigns?(condition)
        walk(condition) { |node| return true if node.type.end_with?('ASGN', 'ASGN_CURR') }
        false
      end

      def walk(root)
        pending = [root]
        while (node = pending.pop)
          yield node
          pending.concat(node.children.grep(RubyVM::AbstractSyntaxTree::Node))
        end
      end
    end
  end
end
